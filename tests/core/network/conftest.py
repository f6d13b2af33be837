import pytest

from training import data


@pytest.fixture(scope="session")
def fields(shared_data):
    """One field a patient, by class. The bundled weights were trained on them, so they test behaviour, not accuracy."""
    diagnoses = {"benign": ("Normal", "Polyp"), "neoplasia": ("Low-grade IN",), "carcinoma": ("Adenocarcinoma",)}
    return {
        label: list({field.patient: field for field in data.load_fields() if field.diagnosis in names}.values())
        for label, names in diagnoses.items()
    }
