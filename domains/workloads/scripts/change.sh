# Runs /tree/command, and hands back what has changed.
. /tree/checkout.sh
# Git writes an unchanged file's object again if it cannot touch the pack that holds it.
cp -R /tree/objects/pack /scratch/git/objects && : >/scratch/git/objects/info/alternates || exit
# So that `git diff` shows the implementer its own changes.
[ ! -s /tree/own.patch ] || git read-tree --reset "$start"
sh /tree/command
status=$?
cd /scratch/repository && our_git add --all --no-warn-embedded-repo || exit
# The first line tells an empty patch from none.
echo patch >/scratch/changes
our_git diff-index --cached -p --binary --full-index "$start" >>/scratch/changes || exit
if grep -q '^new file mode 160000' /scratch/changes; then
  echo "A folder has a .git of its own, so its files would be lost. Remove that .git."
  exit 1
fi
mv /scratch/changes /scratch/artifact
exit $status
