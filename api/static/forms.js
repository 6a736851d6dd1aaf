// Counts the characters in each field that has a limit.

// The server gives back a form with up to this many. More would be lost on the way.
const ALWAYS_GIVEN_BACK = 40_000;

export function count(field) {
  const [length, limit] = [[...field.value.trim()].length, Number(field.dataset.limit)];
  const said = `${length.toLocaleString("en")} of ${limit.toLocaleString("en")} characters`;
  let counter = field.form.querySelector(`[data-counts="${field.name}"]`);
  if (!counter) {
    counter = Object.assign(document.createElement("span"), { className: "note" });
    counter.dataset.counts = field.name;
    field.closest("label").after(counter);
  }
  Object.assign(counter, { hidden: !length, textContent: said });
  counter.classList.toggle("over", length > limit);
  field.setCustomValidity(length > Math.max(limit, ALWAYS_GIVEN_BACK) ? said : "");
}

document.querySelectorAll("[data-limit]").forEach(count);
document.addEventListener("input", ({ target }) => target.dataset.limit && count(target));
