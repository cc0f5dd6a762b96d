"""The audit of a site: its run, figures, schema and report."""
