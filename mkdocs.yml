site_name: nigdm-pymc
site_description: Bayesian fitting of choices and response times
use_directory_urls: false # so that the built site also opens from disk
exclude_docs: hooks/
watch: [README.md, CHANGELOG.md, src]

theme:
  name: material
  font: false # the theme's own fonts would come from another host
  palette:
    primary: blue grey
    accent: indigo
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
extra_css: [site.css]

hooks:
  - docs/hooks/repository.py
  - docs/hooks/reference.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/hooks/exports.py]
            docstring_style: null # exports.py sets out the parameters
            members: false
            separate_signature: true
            line_length: 80
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_attribute_values: false

markdown_extensions:
  - def_list
  - tables
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that one link serves the repository and the site
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home:
      - Overview: index.md
      - Changelog: CHANGELOG.md
      - Architecture: architecture.md
  - Guide:
      - An analysis:
          - guide/data.md
          - guide/fitting.md
          - guide/designs.md
          - guide/checking.md
          - guide/results.md
          - guide/hypotheses.md
          - guide/comparing.md
          - guide/individual-differences.md
          - guide/recovery.md
      - The models:
          - guide/model.md
          - guide/time.md
          - guide/conflict.md
          - guide/stages.md
          - guide/races.md
          - guide/confidence.md
          - guide/learning.md
          - guide/own-models.md
      - Further:
          - guide/single-trials.md
          - guide/simulating.md
          - Coming from other tools: guide/migrating.md
  - Reference:
      - Overview: reference/index.md
      - Python:
          - reference/models.md
          - reference/fits.md
          - reference/plots.md
          - reference/studies.md
          - reference/distributions.md
          - reference/theory.md
      - Languages:
          - reference/command-line.md
          - reference/formulas.md
          - reference/expressions.md
      - Rules:
          - reference/defaults.md
          - reference/learners.md
          - reference/sampling.md
          - reference/limits.md
      - Files:
          - reference/files.md
          - reference/saved-fits.md
  - Evidence:
      - evidence/density.md
      - evidence/calibration.md
      - evidence/claims.md
      - evidence/speed.md
