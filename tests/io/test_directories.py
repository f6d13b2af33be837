from napari_colon.io.directories import HOME_VARIABLE, get_cache_directory, get_data_directory, get_settings_directory


def test_home_variable_relocates_directories_without_creating_them(tmp_path, monkeypatch):
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "elsewhere"))
    directories = {get_data_directory(), get_cache_directory(), get_settings_directory()}
    assert len(directories) == 3
    assert {directory.parent for directory in directories} == {tmp_path / "elsewhere"}
    assert not (tmp_path / "elsewhere").exists()


def test_default_directories_contain_project_name(monkeypatch):
    monkeypatch.delenv(HOME_VARIABLE, raising=False)
    assert all(
        "napari-colon" in directory.parts
        for directory in (get_data_directory(), get_cache_directory(), get_settings_directory())
    )
