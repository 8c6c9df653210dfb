# conda env create --file environment.yml, from this folder.
name: treebias
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint requirements.lock
      - jupyterlab
      - papermill
      - nbval
      - stanza
      - torch
      - transformers
      - seaborn
      - --editable .[dev]
