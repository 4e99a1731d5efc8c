# A GitHub Actions workflow that comments on a pull request's migrations, and fails if they bring a warning.
# It needs db/production.toml from `vacsim capture`, and the variable VACSIM_GIT with the address of vacsim's repository.
name: vacsim
on:
  pull_request:
    paths: ["db/migrations/**.sql"]
permissions:
  contents: read
  pull-requests: write
jobs:
  migrations:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/.cargo/bin/vacsim
          key: vacsim-${{ runner.os }}-1 # a new number installs it anew
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "${{ vars.VACSIM_GIT }}" vacsim-cli
      - name: Simulate the new migrations
        run: |
          mkdir new
          git diff -z --name-only --diff-filter=A HEAD^ HEAD -- 'db/migrations/*.sql' | xargs -0 -r cp --parents -t new
          [ -d new/db/migrations ] || exit 0
          vacsim compare db/production.toml --with migration=new/db/migrations --fail-on warning --format markdown > comment.md
      - name: Comment
        if: ${{ !cancelled() && hashFiles('comment.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          [ -s comment.md ] || exit 0
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
          # A pull request from a fork may not comment.
          gh pr comment "${{ github.event.number }}" --body-file comment.md --edit-last --create-if-none || true
