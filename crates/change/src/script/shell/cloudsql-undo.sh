{need_saved}
restore() {
  edit --arg name "$1" --slurpfile saved "$saved" \
    'if $saved[0] | has($name) then .[$name] = $saved[0][$name] else del(.[$name]) end'
}
{changes}
patch
rm "$saved"
