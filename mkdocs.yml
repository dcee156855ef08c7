site_name: fastvec
site_description: Fast word embeddings on a CPU, with gensim's API
use_directory_urls: false  # The pages then also open from disk.
theme:
  name: readthedocs
  highlightjs: false  # It would load from a CDN. Pygments highlights at build time.
  navigation_depth: 3
extra_css: [style.css]
hooks: [scripts/mkdocs_hooks.py]
watch: [README.md, CHANGELOG.md, fastvec]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - mkdocs-click
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false  # It would import the AVX-512 kernel on any processor.
            docstring_style: numpy
            docstring_section_style: list
            extensions: [scripts/mkdocs_hooks.py:ResolveDefaults]
            filters: ["!^_", "!_state_dict$", "!^(from_encoded|lookup_indices|compute_min_count)$"]
            inherited_members: [save, load]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 100
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Start:
      - migration.md
      - accelerator.md
      - platforms.md
      - changelog.md
  - Train:
      - training.md
      - corpus.md
      - languages.md
      - subwords-and-documents.md
      - counts.md
      - scale.md
      - ray.md
  - Use:
      - vectors.md
      - compression.md
      - pipelines.md
      - evaluation.md
      - analysis.md
      - context.md
  - Formats:
      - files.md
      - saved-models.md
      - tables.md
  - Reference:
      - reference/commands.md
      - reference/models.md
      - reference/vectors.md
      - reference/corpus.md
      - reference/counts.md
      - reference/evaluate.md
      - reference/analysis.md
      - reference/integrations.md
  - Benchmarks:
      - Method: benchmarks/README.md
      - benchmarks/training.md
      - benchmarks/presets.md
      - benchmarks/accelerator.md
      - benchmarks/text.md
      - benchmarks/vectors.md
      - benchmarks/compression.md
      - benchmarks/counts.md
      - benchmarks/doc2vec.md
      - benchmarks/evaluation.md
      - benchmarks/analysis.md
      - benchmarks/sentences.md
      - benchmarks/scale.md
      - benchmarks/ray.md
      - benchmarks/installation.md
  - Development:
      - code.md
