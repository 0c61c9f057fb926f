"""An ultrasound still or loop in DICOM, and its masks → labelled frames, as a run would see them."""

from contextlib import closing
from pathlib import Path

from models.errors import UserError
from realtime.sources.dicom.catalogue import read_catalogue
from realtime.sources.dicom.exam import Exam
from trainer.importers.picture_file import Size, size_mismatch
from trainer.importers.picture_masks import Segments, mask_boxes
from trainer.importers.records import Contents, Picture


def labelled_frames(path: Path, stored: Size, segments: Segments) -> Contents:
    """Each of `segments` is [frames, rows, columns].

    A loop gives only the frames that are marked, since people outline a few and leave the rest.
    """
    exam = Exam(path, read_catalogue(path))
    count, pictures = exam.info.frame_count or 1, []
    with closing(exam.frames()) as frames:
        for index, frame in enumerate(frames):
            height, width = frame.image.shape[:2]
            if others := {mask.shape for _, mask in segments} - {(count, *stored[::-1]), (count, height, width)}:
                raise size_mismatch((*stored, count), others.pop()[::-1])
            boxes = [
                box.scaled(width / mask.shape[2], height / mask.shape[1])  # a run makes the pixels square
                for name, mask in segments
                if index < count and mask[index].any()
                for box in mask_boxes([(name, mask[index])])
            ]
            if boxes or count == 1:
                pictures.append(Picture(frame.image, boxes, index))
    if not pictures:
        raise UserError("its mask marks no frame, so it is unlabelled; save any normal frames as stills")
    unmarked = count - len(pictures)
    omissions = [f"{unmarked} of its {count} frames are not marked, so they are unlabelled"] if unmarked else []
    return Contents(pictures, pictures[0].pixels, omissions)
