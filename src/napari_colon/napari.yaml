name: napari-colon
display_name: Colon
categories: [Segmentation, Annotation, Measurement, IO]
contributions:
  commands:
    - {id: napari-colon.read, title: Open a slide, python_name: "napari_colon.gui.plugin.reader_writer:get_reader"}
    - {id: napari-colon.write_labels, title: Export outlines, python_name: "napari_colon.gui.plugin.reader_writer:write_labels"}
    - {id: napari-colon.write_heatmap, title: Export a heatmap, python_name: "napari_colon.gui.plugin.reader_writer:write_heatmap"}
    - {id: napari-colon.panel, title: Review a slide, python_name: "napari_colon.gui.panel:Panel"}
    - {id: napari-colon.benign, title: Benign sample, python_name: "napari_colon.gui.plugin.samples:read_benign_sample"}
    - {id: napari-colon.neoplasia, title: Neoplasia sample, python_name: "napari_colon.gui.plugin.samples:read_neoplasia_sample"}
    - {id: napari-colon.carcinoma, title: Carcinoma sample, python_name: "napari_colon.gui.plugin.samples:read_carcinoma_sample"}
    - {id: napari-colon.many_bands, title: 128-band sample, python_name: "napari_colon.gui.plugin.samples:read_many_bands_sample"}
  readers:
    - command: napari-colon.read
      accepts_directories: true
      filename_patterns: [
        "*.hdr", "*.img", "*.dat", "*.raw", "*.bil", "*.bip", "*.bsq", "*.bin", "*.cube", "*.hyspex",
        "*.envi", "*.tif", "*.tiff", "*.btf", "*.tf8", "*.qptiff", "*.svs", "*.png", "*.jpg", "*.jpeg",
        "*.bmp", "*.npy", "*.npz", "*.mat", "*.h5", "*.hdf5", "*.hdf", "*.he5", "*.nxs", "*.nc", "*.nc4",
        "*.zarr", "*.ndpi", "*.mrxs", "*.dcm", "*.scn", "*.bif", "*.vms", "*.vmu", "*.svslide",
        "*.czi", "*.lsm", "*.lif", "*.nd2", "*.vsi", "*.isyntax",
      ]
  writers:
    - command: napari-colon.write_labels
      display_name: Outlines for QuPath, OME-TIFF or table
      layer_types: [labels]
      filename_extensions: [.geojson, .ome.tif, .csv]
    - command: napari-colon.write_heatmap
      display_name: Heatmap for QuPath
      layer_types: [image]
      filename_extensions: [.geojson]
  widgets:
    - {command: napari-colon.panel, display_name: Review}
  sample_data:
    - {command: napari-colon.benign, key: benign, display_name: Benign (synthetic)}
    - {command: napari-colon.neoplasia, key: neoplasia, display_name: Neoplasia (synthetic)}
    - {command: napari-colon.carcinoma, key: carcinoma, display_name: Carcinoma (synthetic)}
    - {command: napari-colon.many_bands, key: many_bands, display_name: "Benign, 128 bands (synthetic)"}
