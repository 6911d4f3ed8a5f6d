site_name: brica-env
strict: true
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: "*.py"
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.editable]
          options:
            show_root_heading: true
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            heading_level: 3
            filters: ["!^_"]
nav:
  - index.md
  - Tutorials:
      - tutorials/environment.md
      - tutorials/agents.md
      - tutorials/architecture.md
  - Set up a game:
      - environments.md
      - rl-libraries.md
      - maze.md
      - meanings.md
      - items.md
      - data.md
      - languages.md
      - from-egg.md
  - Train and measure:
      - communication.md
      - training.md
      - evaluating.md
      - explaining.md
      - benchmark.md
      - studies.md
      - experiments.md
  - Bring your own:
      - networks.md
      - algorithms.md
      - recipes.md
      - language-models.md
      - own-levels.md
      - worlds.md
  - Published work:
      - published.md
      - probes.md
      - agreement.md
  - Reference:
      - options.md
      - commands.md
      - api.md
      - methods.md
      - metrics.md
      - formats.md
      - glossary.md
