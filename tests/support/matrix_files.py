"""Write a matrix of °C in the layouts that camera software and spreadsheets use."""

import io

import numpy as np
import openpyxl


def text(values, cell="{:.2f}", separator=",", end="\n", above="", below="", start=lambda row: ""):
    rows = (start(n) + separator.join(map(cell.format, row)) + end for n, row in enumerate(values.tolist()))
    return above + "".join(rows) + below


def workbook(*sheets, number_format=None):
    """From lists of rows."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for row in sheet.iter_rows() if number_format else ():
            for cell in row:
                cell.number_format = number_format
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def heading(values, separator=",", first=0, name="{}"):
    return separator.join(name.format(n) for n in np.arange(values.shape[1]) + first) + "\n"


def fahrenheit(celsius):
    return celsius * 1.8 + 32


def numbered_on_every_side(v):
    edge = "," + heading(v, first=1)[:-1] + ",\n"
    return edge + "".join(f"{n},{line},{n}\n" for n, line in enumerate(text(v).splitlines(), 1)) + edge


def padded(v, *lines):
    """Lines as a spreadsheet saves them, as wide as the matrix."""
    return "".join(line + "," * (v.shape[1] - 1 - line.count(",")) + "\n" for line in lines)


_TEXTS = {
    "clean": text,
    "shortest numbers": lambda v: text(v, "{:g}"),
    "17 digits": lambda v: text(np.float32(v), "{!r}"),
    "scientific": lambda v: text(v, "{:.18e}", " "),
    "scientific with decimal commas": lambda v: text(v, "{:.4E}", ";").replace(".", ","),
    "signs": lambda v: text(v, "{:+.2f}"),
    "no last line end": lambda v: text(v)[:-1],
    "CR": lambda v: text(v, end="\r"),
    "doubled line ends": lambda v: text(v, end="\r\r\n"),
    "an empty line after each": lambda v: text(v, end="\n\n"),
    "DMR-IR": lambda v: text(v, separator=" ", end=" \r\n"),
    "aligned": lambda v: text(v, "{:10.3f}", ""),
    "spaces and decimal commas": lambda v: text(v, separator=" ").replace(".", ","),
    "comma and space": lambda v: text(v, separator=", "),
    "tabs, one last": lambda v: text(v, separator="\t", end="\t\n"),
    "two tabs": lambda v: text(v, separator="\t\t"),
    "bars": lambda v: text(v, separator=" | "),
    "semicolons and decimal commas": lambda v: text(v, separator=";", end=";\r\n").replace(".", ","),
    "separator hint": lambda v: text(v, separator=";", above="sep=;\n"),
    "quoted": lambda v: text(v, '"{:.2f}"'),
    "quoted decimal commas": lambda v: text(v, '"{:.2f}"').replace(".", ","),
    "quoted where needed": lambda v: text(v, '"{:.2f}"').replace(".", ",").replace(',00"', '"'),
    "margins": lambda v: text(v, start=lambda n: ",,", end=",,,,,\n", above=",,Foot,,\n,,,,\n"),
    "padded remarks": lambda v: text(v, above=padded(v, "Left foot", "Emissivity,0.98", "320,240", "")),
    "size above": lambda v: text(v, separator=" ", above="{} {}\n".format(*v.shape)),
    "long header": lambda v: text(v, above="".join(f"Setting{n}={n}.0\n" for n in range(300))),
    "footer": lambda v: text(v, below="\nMax,34.5\n2024-05-01 exported\n"),
    "padded footer": lambda v: text(v, below=padded(v, "", "Max,34.5", "")),
    "column numbers": lambda v: text(v, above=heading(v)),
    "column numbers in a comment": lambda v: text(v, above="# " + heading(v)),
    "column names": lambda v: text(v, above=heading(v, name="col_{}")),
    "row numbers": lambda v: text(v, start=lambda n: f"{n + 1},"),
    "row numbers from the bottom": lambda v: text(v, start=lambda n: f"{len(v) - n},"),
    "row names": lambda v: text(v, above="," + heading(v, name="X{}"), start=lambda n: f"Y{n},"),
    "pandas": lambda v: text(v, above="," + heading(v), start=lambda n: f"{n},"),
    "R": lambda v: text(v, "{}", " ", above=heading(v, " ", 1, '"V{}"'), start=lambda n: f'"{n + 1}" '),
    "numbers without a corner": lambda v: text(v, above=heading(v), start=lambda n: f"{n},"),
    "a named corner": lambda v: text(v, above="Axis Y\\X," + heading(v), start=lambda n: f"{n},"),
    "a region's pixel numbers": lambda v: text(
        v, above="," + heading(v, first=20), start=lambda n: f"{n + 30},"
    ),
    "positions": lambda v: text(v, above="mm," + heading(v, name="{}e-1"), start=lambda n: f"{n / 10},"),
    "numbers on every side": numbered_on_every_side,
    "FLIR Tools": lambda v: text(v, above="File:,C:\\IR_1.jpg\n\n", start=lambda n: "," if n else "Frame 1,"),
    "ResearchIR in °F": lambda v: text(fahrenheit(v), above="Units = Temperature (F)\nPreset = 0\n\n"),
    "°C in cells": lambda v: text(v, "{:.2f} °C", ";"),
    "℃ in cells": lambda v: text(v, "{:.2f}℃"),
    "°F in cells": lambda v: text(fahrenheit(v), "{:.3f} °F", " "),
    "kelvin": lambda v: text(v + 273.15),
    "centikelvin": lambda v: text((v + 273.15) * 100, "{:.0f}"),
}

LAYOUTS = {name: lambda v, write=write: write(v).encode() for name, write in _TEXTS.items()} | {
    "UTF-8 with a mark": lambda v: text(v).encode("utf-8-sig"),
    "UTF-16": lambda v: text(v, separator="\t", end="\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda v: text(v, above="Rücken\n").encode("utf-16-be"),
    "Windows-1252": lambda v: text(fahrenheit(v), above="Rücken\nTempUnit=°F\n[Data]\n").encode("cp1252"),
}
"""Each turns a matrix into a file's bytes."""
