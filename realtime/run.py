"""python -m realtime.run"""

from pathlib import Path
from typing import Literal

from models.card import Precision, Sensitivity
from models.command_line import run_command
from models.errors import UserError


def main(
    *,
    source: str,
    model: str | None = None,
    backend: str = "auto",
    precision: Precision | None = None,
    out: Path | None = None,
    max_frames: int | None = None,
    fps: float | None = None,
    display: bool = True,
    record: bool | None = None,
    sensitivity: Sensitivity = "normal",
    mode: str | None = None,
    crop: str | None = None,
    mm_per_pixel: float | None = None,
    profile: Path | None = None,
    save_profile: Path | None = None,
    organ: Literal["breast", "thyroid"] | None = None,
    estimate_malignancy: bool = False,
    series: str | None = None,
    dicom_sr: bool = False,
) -> None:
    """Find nodules in ultrasound or chest CT. Research software, not a medical device.

    Args:
        source: /dev/video0 or 0, a stream's URL, a video, a picture, a folder of pictures, ultrasound DICOM, or
            phantom. For CT: a DICOM folder or zip, a NIfTI, MHD or NRRD file, a folder of patients, or phantom-ct.
        model: A shipped model's name, or a bundle's folder. By default, the one for the source.
        backend: auto, tensorrt, tensorrt-no-plugins, cuda, openvino, onnxruntime or eager.
        precision: By default, float16 on a GPU, and on the CPU the lowest that the model card allows.
        out: The folder for the results. By default, runs/<date-time>.
        max_frames: Stop after this many frames.
        fps: Take a folder of pictures as a sequence at this rate, not as unrelated stills.
        display: Show a window, where there is a display. Files then play at their own speed.
        record: Write overlay.mp4. By default, on for files and off for live sources.
        sensitivity: Higher finds more nodules, with more false alarms.
        mode: A capture device's mode, such as 1920x1080@30:mjpeg. By default, its best. See python -m realtime.devices.
        crop: The scan area, as x0,y0,x1,y1 in the source's pixels. By default, it is searched for.
        mm_per_pixel: The scale. It holds only for the depth and layout that the screen has at the start.
        profile: A saved scanner profile, which gives --mode, --crop and --mm-per-pixel.
        save_profile: Save those three to this JSON file.
        organ: What is being scanned.
        estimate_malignancy: Also show a benign-or-malignant estimate. Needs --organ breast.
        series: The UID of the CT series to take. By default, the thinnest original axial one that shows lungs.
        dicom_sr: For DICOM CT, also write report.dcm, a structured report. It carries the patient's identity.
    """
    from realtime import session  # here, since --help needs none of them
    from realtime.cart import Cart, Settings
    from realtime.detector import load_detector
    from realtime.outputs import refuse_earlier_results
    from realtime.scanner.profile import chosen_profile, parse_crop
    from realtime.sinks.profile_saver import ProfileSaver
    from realtime.sources.choice import Typed
    from realtime.sources.protocol import CT_MODEL

    if max_frames is not None and max_frames < 1:
        raise UserError("--max-frames must be 1 or more")
    if estimate_malignancy and organ != "breast":
        raise UserError("the malignancy estimate was trained on breast lesions only; add --organ breast, or drop it")
    given = {
        "--sensitivity": sensitivity != "normal",
        "--mode": mode,
        "--crop": crop,
        "--mm-per-pixel": mm_per_pixel,
        "--profile": profile,
        "--save-profile": save_profile,
    }
    for_ultrasound = next((flag for flag, value in given.items() if value), None)
    typed = Typed(source, fps, series)
    if len(typed.studies) > 1:
        if max_frames or estimate_malignancy or fps or for_ultrasound:
            flags = for_ultrasound or "--max-frames, --fps and --estimate-malignancy"
            raise UserError(f"options such as {flags} do not apply to a batch of scans")
        detector = load_detector(model or CT_MODEL, backend, precision)
        session.run_batch(typed.path, typed.studies, out, detector, record is not False, dicom_sr)
        return
    if out:
        refuse_earlier_results(out)
    scanner = chosen_profile(profile, None if crop is None else parse_crop(crop), mm_per_pixel)
    saver = ProfileSaver(save_profile) if save_profile else None
    opened = typed.open(mode, scanner.mode)
    if dicom_sr:
        session.require_reportable(opened)
    detector = load_detector(model or opened.info.default_model, backend, precision)
    detector.refuse_for_ct(for_ultrasound)
    settings = Settings(
        out=out,
        record=not opened.info.live if record is None else record,
        max_frames=max_frames,
        sensitivity=sensitivity,
        profile=scanner,
        malignant_class=session.malignant_class(detector.bundle.card) if estimate_malignancy else None,
        dicom_sr=dicom_sr,
    )
    session.operate(Cart(opened, detector, settings), display, saver)


if __name__ == "__main__":
    run_command(main)
