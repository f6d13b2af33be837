"""Measure the recipe on what each split's networks never saw, through `classify` and `segment`."""

import argparse
import logging

from training import data
from training.validation import calibration, fields, outlines, slides

SECTIONS = {
    "fields": fields.report_fields,
    "perturbations": fields.report_perturbations,
    "hospital": fields.report_hospital,
    "glandless": fields.report_glandless,
    "organs": fields.report_organs,
    "outlines": outlines.report_outlines,
    "touching": outlines.report_touching_glands,
    "slides": slides.report_slides,
    "calibration": calibration.report_calibration,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.validation", description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, help="all by default")
    parser.add_argument(
        "--splits", nargs="+", choices=data.SPLITS, default=[data.BUNDLED_SPLIT], help="results are pooled"
    )
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    for name in options.sections or SECTIONS:
        print(f"\n## {name}")
        for line in SECTIONS[name](tuple(options.splits)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
