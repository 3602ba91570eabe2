"""What recall, segments, ids and levels by question cost: in a decision, and in a fit."""

from dataclasses import replace

from benchmarks.rig import command, nginx, shape, side_by_side, table
from benchmarks.serving import fitted_file, service_on
from calibrant.evidence.collect import collect
from calibrant.fitting.fit import fit
from calibrant.wire.questions import read_question
from tests.support.worlds import World, seeded, write_rows

_LABELS_A_SEGMENT = 300


def _file(worlds, segments):
    """Each question has its name for an id."""
    answers = []
    for name, world in worlds.items():
        question = read_question(world.asked, {}, name)
        for at in range(segments):
            own = replace(world, segment=f"tenant-{at}").answers(seeded(at), _LABELS_A_SEGMENT, name=name)
            answers += [each._replace(traffic=each.traffic._replace(question=question)) for each in own]
    return fit(collect(answers)).file.to_bytes()


def with_everything(folder, _):
    """Against requests with `coverage` and `max_error` alone, under a file with no segments."""
    plain, response, worlds = shape(max_error=0.1)
    rich = plain | {
        "coverage": dict.fromkeys(worlds, 0.9),
        "max_error": dict.fromkeys(worlds, 0.1),
        "recall": {"q0": {"o001": 0.9}},
        "question_ids": {name: name for name in worlds},
        "segment": "tenant-SEGMENT",
    }

    def case(fitted, sent):
        with nginx(folder, response) as upstream:
            services = service_on(folder, upstream), service_on(folder, upstream)
            with services[0] as usual, services[1] as segmented:
                usual.upload(fitted_file(worlds))
                segmented.upload(_file(worlds, fitted))
                without, with_all = side_by_side(folder, (usual, plain), (segmented, rich), segments=sent)
        return f"{fitted:,}", f"{sent:,}", f"{without:,.0f}", f"{with_all:,.0f}", f"{with_all / without:.0%}"

    headings = "Segments with thresholds", "Segments sent", "Requests/s without", "With all", "Kept"
    table(headings, (case(*each) for each in ((10, 10), (100, 100), (100, 10_000))))


def fit_segments(folder, _):
    def case(options):
        rows = World(width=options, signal=4, noise=1.5).rows(seeded(), 100_000)
        cells = []
        for segments in (1, 100, 10_000):
            write_rows(folder / "rows.jsonl", [row | {"segment": f"t{at % segments}"} for at, row in enumerate(rows)])
            taken = command("fit", folder / "rows.jsonl", "--out", folder / "file.json", "--no-text")
            cells.append(f"{taken}, {(folder / 'file.json').stat().st_size / 1000:,.0f} kB")
        return str(options), *cells

    table(("Options", "1 segment", "100 segments", "10,000 segments"), map(case, (2, 16, 77)))
