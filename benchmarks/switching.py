"""What OpenAI's route costs beside TypeSafe's, and how long a comparison takes."""

from benchmarks.rig import command, nginx, shape, side_by_side, table
from benchmarks.serving import fitted_file, service_on
from tests.support.contests import twins
from tests.support.listed import listed_request, listed_response
from tests.support.worlds import write_rows


def both_routes(folder, _):
    def case(questions, options):
        request, response, worlds = shape(questions, options, max_error=0.1)
        (folder / "listed").mkdir(exist_ok=True)
        listed_reply = listed_response(response, request["questions"])
        with (
            nginx(folder, response) as one,
            nginx(folder / "listed", listed_reply) as other,
            service_on(folder, one) as usual,
            service_on(folder, other) as listed,
        ):
            for service in (usual, listed):
                service.upload(fitted_file(worlds))
            old, new = side_by_side(folder, (usual, request), (listed, listed_request(request)))
        return f"{questions} of {options} options", f"{old:,.0f}", f"{new:,.0f}", f"{new / old:.0%}"

    table(("Questions", "`/v1/systemone`", "`/v1/decisions`", "Kept"), (case(*each) for each in ((3, 4), (1, 77))))


def compare(folder, _):
    def case(items):
        return f"{items:,}", command("compare", write_rows(folder / "rows.jsonl", twins(0, items, noise=1)))

    table(("Items", "`compare`, two models"), map(case, (1000, 10_000, 100_000)))
