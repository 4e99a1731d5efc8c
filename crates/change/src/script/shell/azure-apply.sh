# The undo reads the values from this file. Keep it.
if [ ! -f "$saved" ]; then
  : >"$saved.part"
  for name in {names}; do
    source=$(call show --name "$name" --query source --output tsv)
    value=$(call show --name "$name" --query value --output tsv)
    printf '%s\t%s\t%s\n' "$name" "$source" "$value" >>"$saved.part"
  done
  mv "$saved.part" "$saved"
fi
# Azure takes one parameter at a time, so if it refuses one, the others are taken back.
parameter() { call set --name "$1" --value="$2" || { restore_all; exit 1; }; }
{changes}
