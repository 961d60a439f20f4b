- id: nnspec-validate
  name: nnspec validate
  description: Check that each model file is valid.
  entry: nnspec validate
  language: python
  files: \.nn\.yaml$
- id: nnspec-fmt
  name: nnspec fmt
  description: Rewrite each model file in canonical form, comments kept.
  entry: nnspec fmt
  language: python
  files: \.nn\.yaml$
- id: nnspec-test
  name: nnspec test
  description: Check that each model still gives the outputs that its examples expect, and has its properties.
  entry: nnspec test
  language: python
  files: \.nn\.yaml$
