"""What any program needs: errors, whole-file writes, executors and text."""
