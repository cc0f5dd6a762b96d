"""Matrices of temperatures in text files and workbooks."""
