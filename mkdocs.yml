site_name: semiprior
site_dir: build/manual
use_directory_urls: false  # so that the pages open from disk, without a server
exclude_docs: "*.py"

theme:
  name: readthedocs
  highlightjs: false  # it would load from the network

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false
            docstring_style: google
            # Several arguments may share a line, and the types are in the signatures.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            extensions: [docs/fence_examples.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Tutorials:
      - tutorials/table.md
      - tutorials/no-labels.md
      - tutorials/inbox.md
      - tutorials/rare-outcome.md
      - tutorials/pytorch.md
  - How-to guides:
      - how-to/write-rules.md
      - how-to/hints.md
      - how-to/teacher.md
      - how-to/labelling.md
      - how-to/pictures.md
      - how-to/rare-outcomes.md
      - how-to/regression.md
      - how-to/uncertainty.md
      - how-to/explain.md
      - how-to/shares.md
      - how-to/drift.md
      - how-to/large-tables.md
      - how-to/export.md
      - how-to/serve.md
      - how-to/scikit-learn.md
      - how-to/tagging.md
      - how-to/chains.md
      - how-to/sums.md
      - how-to/paths.md
  - Reference:
      - reference/commands.md
      - reference/tables.md
      - reference/rules.md
      - reference/methods.md
      - reference/drift.md
      - reference/pytorch.md
      - reference/api.md
      - reference/model-file.md
      - reference/limits.md
  - Explanation:
      - explanation/verdict.md
      - explanation/training.md
      - explanation/weak-supervision.md
      - explanation/inference.md
      - explanation/paper.md
      - benchmarks.md
      - architecture.md
