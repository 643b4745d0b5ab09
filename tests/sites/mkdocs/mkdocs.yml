site_name: Generated manual
site_url: !ENV SITE_URL
site_dir: public
theme:
  name: material
  font: false
  features: [search.share, content.code.annotate, content.code.copy, content.tabs.link]
markdown_extensions:
  - admonition
  - toc: { permalink: true }
  - pymdownx.superfences
  - pymdownx.tabbed: { alternate_style: true }
