"""A sweep's page: what each run keeps of the condition, against what it reveals of the speaker."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gbvvc_jax.privacy.trials import AGAINST_SPEAKERS
from gbvvc_jax.report.blocks import COLOURS, Block, Cell, Number, Plot, Section, Table, Text
from gbvvc_jax.report.privacy import NO_GUARANTEE, not_measured

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Points = Mapping[str, Mapping[str, Any]]  # results by the name of their run
RISKS = ("Strong probe", "EER, a row", "EER, a recording", "EER, pooled")
MARKERS = "osD^vP*"
CHOOSING = (
    "All figures are on held-out subjects, with 95% intervals that take the trained models as given. If you "
    "pick a setting by them, its figures are flattered: report the whole sweep, or confirm on new subjects."
)


def trade_off_table(points: Points) -> Table:
    rows: list[list[Cell]] = [[_name(name, own), *_figures(own)] for name, own in points.items()]
    caption = "DAM under each setting. The probe names training speakers; EERs are of unseen ones."
    return Table("trade_off", caption, ("Run", "AUC", *RISKS), rows)


def trade_off_notes(points: Points) -> list[str]:
    notes = ["The voices are SYNTHETIC."] * any(own["synthetic"] for own in points.values())
    notes += [
        f"PARTIAL: not every subject is scored in {name}." for name, own in points.items() if own["partial"]
    ]
    return notes + not_measured({name: own["privacy"]["dam"] for name, own in points.items()})


def trade_off_sections(points: Points) -> list[Section]:
    table = trade_off_table(points)
    blocks: list[Block] = [Text(note, warning=True) for note in trade_off_notes(points)]
    blocks += [
        Plot("trade_off", "The best place is at the top right.", lambda figure: _draw(figure, table), (9, 4)),
        *(table, Text(CHOOSING), Text(NO_GUARANTEE, warning=True)),
    ]
    return [Section("Trade-off", blocks)]


def _name(name: str, results: Mapping[str, Any]) -> str:
    details = {"linear": ", width {width}", "vq": ", {codes} codes of width {width}"}
    details["laplace"] = ", epsilon {epsilon_per_row:g}, width {width}"
    return name + details.get(name, "").format(**results["bottleneck"] or {})


def _figures(results: Mapping[str, Any]) -> list[Number]:
    trials = results["privacy"]["dam"].get("trials", {})
    attacks = map(trials.get, AGAINST_SPEAKERS)
    return [
        Number.of(results["statistics"] and results["statistics"]["dam"]["auc"]),
        Number(results["speaker"]["usm"]["strong_accuracy"], ".1%"),
        *(Number(own["eer"], ".1%", *own["intervals"]["eer"]) if own else Number(None) for own in attacks),
    ]


def _draw(figure: "Figure", table: Table) -> None:
    panels = figure.subplots(1, len(RISKS), sharey=True)
    for (name, auc, *risks), colour, marker in zip(table.rows, COLOURS, MARKERS, strict=False):
        for axes, risk in zip(panels, risks, strict=True):
            assert isinstance(auc, Number) and isinstance(risk, Number)
            if auc.value is not None and risk.value is not None:
                axes.plot(risk.value, auc.value, marker, color=colour, label=name)
                axes.plot([risk.value] * 2, [auc.low, auc.high], color=colour, alpha=0.3)
                axes.plot([risk.low, risk.high], [auc.value] * 2, color=colour, alpha=0.3)
    for axes, title in zip(panels, RISKS, strict=True):
        axes.set_xlabel(title)
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    for axes in panels[1:]:
        axes.axvline(0.5, color="grey", linestyle=":")  # guessing
    panels[0].invert_xaxis()
    panels[0].set_ylabel("Subject AUC")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
