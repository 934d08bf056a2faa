"""What else the run wrote, and which of it may be passed on."""

from gbvvc_jax.report.blocks import Section, Terms, Text
from gbvvc_jax.report.study import Study


def section(study: Study) -> Section:
    """Point to the exported plots and tables, and to the private files."""
    files = [
        ("report/", "every plot as SVG, and every table as CSV and LaTeX, named as in its caption"),
        ("aliases.csv", "the subject behind each alias"),
        ("subjects.csv", "each subject's scores, under their own ID"),
        ("predictions.csv", "the probabilities of every row"),
        *[("recording_conditions.csv", "each recording's noise, level and codec, outliers first")]
        * bool(study.corpus.recording_conditions),
        ("results.json", "every figure, for your own scripts"),
        *[("model/", "the detector trained on all subjects")] * (study.evaluation.overview.model == "saved"),
    ]
    sharing = "Pass on only this page and report/." if study.public else "None of them is fit to pass on."
    return Section(
        "Files", [Text(f"These lie beside this page in the run's folder. {sharing}"), Terms(files)]
    )
