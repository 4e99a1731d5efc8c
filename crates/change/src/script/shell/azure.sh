: "${RESOURCE_GROUP:?name the resource group}" "${SERVER:?name the flexible server}"
saved="vacsim-undo-$SERVER-{id}.tsv"
call() { az postgres flexible-server parameter "$@" -g "$RESOURCE_GROUP" --server-name "$SERVER" </dev/null; }
# Without a value, a parameter goes back to the service's default.
restore_all() {
  failed=
  while read -r name source value; do
    if [ "$source" = user-override ]; then set -- --value="$value"; else set --; fi
    call set --name "$name" "$@" || failed=yes
  done <"$saved"
  [ -z "$failed" ] && rm "$saved"
}
