site_name: hyperood
site_description: Which graphs, molecules or nodes are unlike the ones you trained on
use_directory_urls: false  # so that site/index.html works without a server
theme:
  name: readthedocs

nav:
  - Quick start: index.md
  - Guides:
      - molecules.md
      - screening.md
      - errors.md
      - inputs.md
      - graphs.md
      - nodes.md
      - embeddings.md
      - geometry.md
      - scorer.md
      - report.md
      - scale.md
  - Background:
      - guarantees.md
      - method.md
      - results.md
      - standardising.md
      - embeddings-method.md
      - nodes-method.md
  - Reference:
      - model-file.md
      - api.md
      - commands.md
      - contributing.md

exclude_docs: "*.py"
hooks:
  - docs/generate.py
validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.superfences
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
