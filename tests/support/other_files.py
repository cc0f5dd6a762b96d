"""Write DICOM files, and arrays as researchers keep them."""

import io

import numpy as np
import scipy.io
import tifffile
import xlwt
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

PATIENT_NAME = "Quixote^Dulcinea"


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def npz(**arrays):
    return written(np.savez_compressed, **arrays)


def mat(compressed=True, **variables):
    return written(scipy.io.savemat, variables, do_compression=compressed)


def tiff(array, **options):
    return written(tifffile.imwrite, array, **{"photometric": "minisblack"} | options)


def xls(rows, number_format="General"):
    book, style = xlwt.Workbook(), xlwt.easyxf(num_format_str=number_format)
    sheet = book.add_sheet("Frame")
    for r, row in enumerate(rows):
        for c, cell in enumerate(row):
            sheet.write(r, c, cell, style)
    return written(book.save)


def centikelvin(celsius):
    return np.uint16(np.rint((celsius + 273.15) * 100))


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def mapping(unit="Cel", slope=0.01, intercept=-273.15, first=0, last=65535, **elements):
    """By default from hundredths of a kelvin."""
    code = item(CodeValue=unit, CodingSchemeDesignator="UCUM")
    made = item(MeasurementUnitsCodeSequence=[code], **elements)
    made.add_new("RealWorldValueFirstValueMapped", "US", first)
    made.add_new("RealWorldValueLastValueMapped", "US", last)
    if not elements:
        made.RealWorldValueSlope, made.RealWorldValueIntercept = slope, intercept
    return made


def dataset_of(pixels, photometric="MONOCHROME2", **elements):
    dataset = item(SOPClassUID=uid.SecondaryCaptureImageStorage, SOPInstanceUID="1.2.3", Modality="TG")
    dataset.update({"PatientName": PATIENT_NAME, "PatientID": "007"} | elements)
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize, generate_instance_uid=False)
    return dataset


def saved(dataset, syntax=None):
    if syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    return written(dataset.save_as, enforce_file_format=True)


def thermogram(celsius, **elements):
    """A dataset of one frame or several, with a real-world value mapping."""
    return dataset_of(centikelvin(celsius), RealWorldValueMappingSequence=[mapping()], **elements)


def compressed(dataset, syntax, frames):
    dataset.PixelData = encapsulate(frames)
    dataset["PixelData"].VR = "OB"
    return saved(dataset, syntax)
