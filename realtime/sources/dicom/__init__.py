"""Ultrasound DICOM: stills, cine loops and whole exams."""
