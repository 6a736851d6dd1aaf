# Runs /tree/command, and hands back what has changed.
. /tree/checkout.sh
# So that `git diff` shows the implementer its own changes.
[ ! -s /tree/own.patch ] || git read-tree --reset "$start"
sh /tree/command
status=$?
cd /scratch/repository && our_git add --all --no-warn-embedded-repo &&
  our_git diff-index --cached -p --binary --full-index "$start" >/scratch/changes || exit
if grep -q '^new file mode 160000' /scratch/changes; then
  echo "A folder has a .git of its own, so its files would be lost. Remove that .git."
  exit 1
fi
# The first line tells an empty patch from none.
{ echo patch && cat /scratch/changes; } >/scratch/whole && mv /scratch/whole /scratch/artifact
exit $status
