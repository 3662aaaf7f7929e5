# The settings that produced the bundled weights. See docs/pretrained.md.
corpus: ???  # a directory with series.csv and its Parquet files
output_directory: runs/pretrain  # a rerun resumes from the checkpoint in it
max_seconds: null  # stop and write a checkpoint after this time
checkpoint_steps: 250
accelerator: auto  # Lightning's argument: a GPU if there is one

data:
  excluded_building_zones: [America/Chicago]  # the benchmark task `buildings`
  held_out_series: [canada_provinces/PE, caiso_tac/sdge, eia_west/PNM, tetouan/zone2]
  held_out_building_interval: 20
  # Holiday calendars for simulated load, beside those of the corpus.
  simulated_countries: [
    AE, AR, AT, AU-NSW, AU-QLD, BD, BE, BR, CL, CN, CO, CZ, DE, DK, EG, ES, FI, GR, HK, HU, ID, IE,
    IL, IT, JP, KE, KR, MX, MY, NG, NL, "NO", NZ, PA, PE, PH, PL, PT, RO, SA, SE, TH, TR, TW, VN, ZA,
  ]

training:
  seed: 0
  steps: 15000
  batch_size: 384
  learning_rate: 0.003
  weight_decay: 0.05
  pool_refresh_steps: 250
  network:
    basis_width: 64
    feature_count: 48
    day_width: 128
    hour_width: 160
    hour_state_size: 96
  pool:
    size: 2048
    grid_share: 0.27
    building_share: 0.27
    pairing_probability: 0.5
    mixing_probability: 0.5
    simulated_building_share: 0.3
