"""DICOM files, through pydicom."""
