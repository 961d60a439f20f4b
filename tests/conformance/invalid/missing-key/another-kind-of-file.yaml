name: build
jobs: {}
