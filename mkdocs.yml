# `uv run --group docs mkdocs build` writes the site to site/. `mkdocs serve` shows it, with search.
site_name: robomdp
strict: true
use_directory_urls: false # so that the pages also open as files
hooks: [scripts/site_hook.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the theme's fonts would come from another host
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }
extra_css: [site.css]

# Only what repository browsers also show, so that a page reads the same in both places.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - sane_lists
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

nav:
  - Home: index.md
  - Overview: repository/README.md
  - Tutorials:
      - tutorials/simulation.md
      - tutorials/real-robot.md
      - tutorials/fitting.md
      - tutorials/your-logs.md
  - How-to guides:
      - how-to/simulating.md
      - how-to/viewing.md
      - how-to/task.md
      - how-to/learning.md
      - how-to/reading-policies.md
      - how-to/tuning.md
      - how-to/commands.md
      - how-to/faults.md
      - how-to/driving.md
      - how-to/scale.md
      - how-to/service.md
      - how-to/your-robot.md
      - how-to/hardware.md
      - how-to/chica.md
      - how-to/servos.md
      - how-to/tracking.md
      - how-to/fitting.md
      - how-to/estimating.md
      - how-to/policies.md
      - how-to/checking.md
      - how-to/comparing.md
      - how-to/mdp.md
      - how-to/robot-logs.md
      - how-to/exporting.md
  - Methods:
      - methods/estimation.md
      - methods/smoothing.md
      - methods/solvers.md
      - methods/safe-improvement.md
      - methods/learner.md
      - methods/servo-model.md
      - methods/steps.md
      - methods/tuning.md
      - methods/fitting.md
      - methods/commands.md
      - methods/faults.md
      - methods/markov-test.md
      - methods/confounding.md
      - methods/value-interval.md
      - methods/off-policy-evaluation.md
      - methods/comparison.md
  - Reference:
      - reference/api.md
      - reference/cli.md
      - reference/config.md
      - reference/formats.md
      - reference/protocol.md
      - glossary.md
  - The project:
      - performance.md
      - architecture.md
      - repository/CHANGELOG.md
