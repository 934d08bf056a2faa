"""From typed figures and findings to what people read: text, tables, plots and pages."""
