import asyncio

from calibrant.timers import Timers


def test_those_that_are_not_stopped_come_due_in_their_order():
    async def run():
        due = asyncio.Queue()
        timers = Timers(0.02, due.put_nowait)
        for key in "abc":
            timers.start(key)
        assert timers.stop("a")
        await asyncio.sleep(0.01)
        timers.start("d")
        found = [await asyncio.wait_for(due.get(), 30) for _ in range(3)]
        timers.start("a")
        return [*found, await asyncio.wait_for(due.get(), 30)], timers.stop("a")

    assert asyncio.run(run()) == (list("bcda"), False)
