"""Tree drawings, plots, tables, the papermill runner and the HTML report."""
