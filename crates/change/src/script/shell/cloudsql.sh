: "${INSTANCE:?name the Cloud SQL instance}"
saved="vacsim-undo-$INSTANCE-{id}.json"
# --database-flags clears every flag that it does not list, so this starts from the present ones. It needs jq.
present=$(gcloud sql instances describe "$INSTANCE" --format=json)
flags=$(printf '%s' "$present" | jq '.settings.databaseFlags // [] | map({key: .name, value: (.value // "")}) | from_entries')
edit() { flags=$(printf '%s' "$flags" | jq "$@"); }
patch() {
  # The separator is one that no value holds.
  argument=$(printf '%s' "$flags" | jq -r '[to_entries[] | "\(.key)=\(.value)"] as $flags
    | (first(("|", "~", "#", "%", ";", "!") as $mark | select(all($flags[]; index($mark) == null)) | $mark)
      // error("the flags hold every separator")) as $mark
    | if $flags == [] then "--clear-database-flags" else "--database-flags=^\($mark)^\($flags | join($mark))" end')
  gcloud sql instances patch "$INSTANCE" "$argument"
}
