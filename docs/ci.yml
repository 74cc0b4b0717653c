# A GitHub Actions workflow that fails a pull request which would break a consumer.
name: schemas
on: pull_request

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the base branch's lock says what is released
      # From a checkout of eventsmith, use `--path codegen/cli` in place of the name.
      - run: cargo install --locked --no-default-features eventsmith-cli
      - run: eventsmith check schemas --against "origin/$GITHUB_BASE_REF" --format github
