"""The guard, the site audit, their statistics and reports, and the release gate."""
