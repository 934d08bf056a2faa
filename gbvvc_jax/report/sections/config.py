"""How the run was set up."""

from gbvvc_jax.report.blocks import Section, Table
from gbvvc_jax.report.settings import shown_settings
from gbvvc_jax.report.study import Study


def section(study: Study) -> Section:
    """List the settings and the versions of the packages."""
    usual, header = shown_settings({}, study.public), ("Field", "Value", "In the paper's model")
    rows = [
        [name, value, usual.get(name)] for name, value in shown_settings(study.config, study.public).items()
    ]
    changed = [row for row in rows if row[1] != row[2]]
    tables = [
        Table("config_changes", "Where the run differs from the paper's model", header, changed, folded=True),
        Table("config", "Every field", header, rows, folded=True),
        Table("versions", "Versions", ("Package", "Version"), [*study.versions.items()], folded=True),
    ]
    return Section("Config", [table for table in tables if table.rows])
