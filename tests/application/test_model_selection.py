from napari_colon.application.model_selection import ModelSelection


def test_history_survives_restart(application, session, tmp_path):
    first_path, second_path = tmp_path / "first.colon-model", tmp_path / "second.colon-model"
    for path in first_path, second_path, second_path:
        application.models.select_model(path)
    models = ModelSelection(session)
    assert (models.path, models.history) == (second_path, [None, first_path])
    models.restore_previous_model()
    assert (models.path, models.history) == (first_path, [None])
