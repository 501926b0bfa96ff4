// What the keys and buttons do.

function decide(verdict) {
  const [text, before] = [current, verdictOn(current)?.verdict ?? "withdrawn"];
  tell(verdict === "reject" && isInitial(text) ? LOSES_INITIAL : "");
  if (verdict === before || (verdict === "accept" && before === "edit")) return;
  act([[text, verdict]]);
  drawChanged([text]);
}

function undoLast() {
  const [text] = undo();
  tell(text ? `Undone, at frame ${text.keyframe.frame} of ${text.sequence.key[2]}.` : "There is nothing to undo.");
  if (!text) return;
  current = text;
  drawAll();
}

// The editor is modal, so that no key is taken for a shortcut. Its draft outlasts a reload, and is no verdict until saved.
function edit(draft = wording(current)) {
  $("editing").textContent = `${current.sequence.key[2]}, frame ${current.keyframe.frame}, ${current.style}`;
  $("seen").hidden = !current.keyframe.picture;
  if (current.keyframe.picture) $("seen").src = `${data.pictures}/${current.keyframe.picture}`;
  $("draft").value = draft;
  $("fault").textContent = "";
  $("editor").showModal();
}

function finishEdit() {
  const [text, edited] = [current, $("draft").value.trim().replace(/\s+/g, " ")];
  if (!edited) return ($("fault").textContent = "A text cannot be empty. To leave it out, cancel and reject it.");
  $("editor").close();
  if (edited === wording(text)) return tell("Nothing was changed.");
  act([[text, "edit", edited]]);
  drawChanged([text]);
}

function renamed(line, from, to) {
  const name = wholeWords(from).source.replace("(?<![\\p{L}\\p{N}])", "$&(?:(an?) )?");
  return line.replace(new RegExp(name, "giu"), (found, article) => {
    const words = article ? `${/^[aeiou]/i.test(to) ? "an" : "a"} ${to}` : to;
    return /^\p{Lu}\P{Lu}/u.test(found) ? words[0].toUpperCase() + words.slice(1) : words;
  });
}

function rename() {
  const [from, to] = [$("from").value.trim(), $("to").value.trim()];
  if (!from || !to) return;
  const changes = current.sequence.texts
    .filter((text) => verdictOn(text)?.verdict !== "reject")
    .map((text) => [text, "edit", renamed(wording(text), from, to)])
    .filter(([text, , edited]) => edited !== wording(text));
  tell(`Changed ${changes.length} of this sequence's ${counted(current.sequence.texts.length, "text")}.`);
  act(changes);
  drawChanged(changes.map(([text]) => text));
}

async function loadFile() {
  try {
    const [fitting, all] = load(await $("file").files[0].text());
    tell(`Loaded ${counted(fitting, "verdict")}.` + (fitting < all ? ` ${all - fitting} more are about other texts, and were left out.` : ""));
  } catch {
    tell("That is not a corrections file that this page can read.");
  }
  $("file").value = "";
  drawAll();
}

const ACTIONS = {
  accept: () => decide("accept"),
  reject: () => decide("reject"),
  clear: () => decide("withdrawn"),
  edit: () => edit(),
  rename: () => {
    [$("from").value, $("to").value] = [current.sequence.name ?? "", ""];
    $("renamer").showModal();
    $(current.sequence.name ? "to" : "from").focus();
  },
};
const PAGE_KEYS = { u: undoLast, s: save, "/": () => $("search").select(), "?": () => $("legend").showModal() };
const TEXT_KEYS = {
  a: ACTIONS.accept,
  e: ACTIONS.edit,
  r: ACTIONS.reject,
  c: ACTIONS.clear,
  n: ACTIONS.rename,
  z: () => current.keyframe.picture && zoom(current.keyframe),
  j: () => go(nextSequence(1)),
  k: () => go(nextSequence(-1)),
  ArrowRight: () => go(nextKeyframe(1)),
  ArrowLeft: () => go(nextKeyframe(-1)),
  ArrowDown: () => go(nextText(1)),
  ArrowUp: () => go(nextText(-1)),
};

addEventListener("keydown", (event) => {
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if ($("editor").open && !event.target.matches("button") && event.key !== "Tab") {
    $("draft").focus();
    if (event.key === "Enter") event.preventDefault(), finishEdit();
  } else if (document.querySelector("dialog[open]")) {
    if (event.key === "z") $("zoom").close();
  } else if (event.target.matches("input, select") && event.target.checkVisibility()) {
    if (["Enter", "Escape"].includes(event.key)) event.preventDefault(), event.target.blur();
  } else {
    const keys = current ? { ...PAGE_KEYS, ...TEXT_KEYS } : PAGE_KEYS;
    if (!Object.hasOwn(keys, event.key) || (event.repeat && "arc".includes(event.key))) return;
    event.preventDefault();
    keys[event.key]();
  }
});
addEventListener("storage", (event) => event.key?.startsWith("dtllm-vlt ") && !$("editor").open && (readVerdicts(), drawAll()));
addEventListener("beforeunload", (event) => storageFailed && verdicts.size && event.preventDefault());
for (const id of FILTERS) $(id).addEventListener("input", () => ((current = null), drawAll()));
// After a choice with the mouse, the keys should drive the page and not the list.
for (const list of document.querySelectorAll("select")) list.addEventListener("click", () => (list.onchange = () => ((list.onchange = null), list.blur())));
for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
$("draft").oninput = () => notes.set("draft", { place: current.place, words: $("draft").value });
$("editor").onclose = () => $("editor").open || notes.set("draft", null);
$("zoom").onclick = () => $("zoom").close();
$("renamer").onsubmit = rename;
$("file").onchange = loadFile;
const CLICKS = { save, load: () => $("file").click(), help: PAGE_KEYS["?"], undo: undoLast, rename: ACTIONS.rename, done: finishEdit };
for (const [id, action] of Object.entries(CLICKS)) $(id).onclick = action;

function start() {
  prepare();
  readVerdicts();
  for (const name of new Set(data.sequences.map((sequence) => sequence.key[0]))) $("benchmark").add(new Option(name, name));
  for (const name of flagNames) $("filter").add(new Option(`Flag: ${name}`, name));
  $("meanings").append(...flagNames.flatMap((flag) => [element("dt", {}, drawFlag(flag)), element("dd", {}, data.flags[flag])]));
  document.body.style.setProperty("--runs", data.names.length);
  const [last, draft] = [notes.get("place"), notes.get("draft")];
  last?.filters.forEach((value, at) => ($(FILTERS[at]).value = value));
  current = texts.get(draft?.place ?? last?.place);
  drawAll();
  if (draft && current?.place === draft.place) edit(draft.words);
}

start();
