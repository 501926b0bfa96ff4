// Drawing. Strings only ever become text nodes, so markup in them stays text.

const PAST = { accept: "accepted", edit: "edited", reject: "rejected" };
const LOSES_INITIAL = "This is the first frame: rejected, the sequence has no initial text of this style. Better to edit it.";

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child));
  return node;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const isInitial = (text) => text.keyframe.frame === text.sequence.first;
const tell = (message) => ($("message").textContent = message);

function drawList() {
  const entries = document.createDocumentFragment();
  for (const sequence of shown) entries.append(drawEntry(sequence));
  $("sequences").replaceChildren(entries);
}

function drawEntry(sequence) {
  const flagged = sequence.texts.filter((text) => openFlags(text).length).length;
  const count = sought ? `${sequence.passing.length} found` : `${flagged} of ${sequence.texts.length} flagged`;
  const note = element("small", {}, `${sequence.key[0]} ${sequence.key[1]} · ${count}`);
  return (sequence.node = element("button", { tabIndex: -1, onclick: () => go(sequence.passing[0]) }, sequence.key[2], note));
}

function drawStatus() {
  const judged = new Set([...judgedInRun, ...[...verdicts.values()].map(placeOf)]);
  const reviewed = [...judged].filter((place) => texts.has(place) && verdictOn(texts.get(place))).length;
  const passing = shown.reduce((sum, each) => sum + each.passing.length, 0);
  const warning = storageFailed ? "This browser keeps nothing: save before you leave · " : "";
  $("status").textContent = `${warning}${counted(passing, "text")} in ${counted(shown.length, "sequence")} · Reviewed: ${reviewed}`;
}

function drawSequence() {
  const sequence = current?.sequence;
  $("name").textContent = sequence ? sequence.key[2] : "Nothing matches";
  $("rename").hidden = !sequence;
  $("summary").replaceChildren(...(sequence ? drawSummary(sequence) : []));
  const passing = new Set(sequence?.passing);
  const keyframes = new Set(sequence?.passing.map((text) => text.keyframe));
  $("keyframes").replaceChildren(...[...keyframes].map((keyframe) => drawKeyframe(keyframe, passing)));
}

function drawSummary(sequence) {
  const initial = sequence.texts.filter(isInitial);
  return [
    ...sequence.official.map((each) => [each.level ? `official ${each.level}, from ${each.frame}` : "official", each.text]),
    ...initial.map((text) => [`initial ${text.style}`, verdictOn(text)?.verdict === "reject" ? "(rejected)" : wording(text)]),
  ].flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, text)]);
}

function drawKeyframe(keyframe, passing) {
  const alt = "The frame with its box, and the target with its mask's outline. Click for a larger view.";
  const picture = { loading: "lazy", alt, title: alt, src: `${data.pictures}/${keyframe.picture}`, onclick: () => zoom(keyframe) };
  const own = keyframe.texts.map((text) => (text.node = drawText(text, passing.has(text))));
  const columns = [own, ...keyframe.others.map((theirs) => theirs.map(drawOther))].map((nodes, at) =>
    element("section", {}, data.names.length > 1 && element("h4", {}, data.names[at]), ...nodes),
  );
  return element("article", {}, element("h3", {}, `Frame ${keyframe.frame}`), keyframe.picture && element("img", picture), element("div", { className: "runs" }, ...columns));
}

const drawFlag = (flag) => element("span", { className: "flag", title: data.flags[flag] }, flag);

function drawOther(text) {
  const label = element("small", {}, text.from === undefined ? text.style : `${text.style}, from frame ${text.from}`);
  return element("div", { className: "text other" }, label, ...text.flags.map(drawFlag), element("p", {}, text.text));
}

function drawText(text, passes) {
  const verdict = verdictOn(text)?.verdict;
  const button = (label) => {
    const onclick = (event) => {
      event.stopPropagation();
      if (event.detail > 1) return; // the first click of two may have put another text under the pointer
      go(text, { scroll: false });
      ACTIONS[label]();
    };
    return element("button", { tabIndex: -1, onclick }, label);
  };
  const pieces = sought && passes ? wording(text).split(sought) : [wording(text)];
  return element(
    "div",
    { className: `text ${verdict ?? ""} ${passes ? "" : "aside"}`, onclick: () => passes && go(text, { scroll: false }) },
    element("small", {}, text.style),
    ...openFlags(text).map(drawFlag),
    verdict && element("span", { className: "verdict" }, PAST[verdict]),
    element("p", {}, ...pieces.map((piece, at) => (at % 2 ? element("mark", {}, piece) : piece))),
    verdict === "reject" && isInitial(text) && element("p", { className: "warning" }, LOSES_INITIAL),
    ...(passes ? ["accept", "edit", "reject", ...(verdict ? ["clear"] : [])].map(button) : []),
  );
}

function drawCurrent(scroll) {
  for (const node of document.querySelectorAll("[aria-current]")) node.ariaCurrent = null;
  for (const node of current ? [current.sequence.node, current.node] : []) {
    node.ariaCurrent = "true";
    if (scroll) node.scrollIntoView({ block: "nearest" });
  }
  notes.set("place", { place: current?.place, filters: FILTERS.map((id) => $(id).value) });
}

function go(text, { scroll = true } = {}) {
  if (!text) return;
  const elsewhere = text.sequence !== current?.sequence;
  current = text;
  if (elsewhere) drawSequence();
  if (elsewhere) $("main").scrollTop = 0;
  drawCurrent(scroll);
}

function drawAll() {
  select();
  drawList();
  drawSequence();
  drawStatus();
  drawCurrent(true);
}

// After verdicts on these texts of the current sequence. If the same texts pass as before, nothing else moves.
function drawChanged(changed) {
  const { sequence } = current;
  const before = sequence.passing.length;
  reselect();
  if (sequence.passing.length) sequence.node.replaceWith(drawEntry(sequence));
  else sequence.node.remove();
  if (sequence.passing.length !== before) drawSequence();
  else {
    for (const text of changed) text.node?.replaceWith((text.node = drawText(text, sequence.passing.includes(text))));
    $("summary").replaceChildren(...drawSummary(sequence));
  }
  drawStatus();
  drawCurrent(sequence !== current?.sequence);
}

// The frame's own file, whole and around the target, with nothing drawn over the target. Failing that, the thumbnail.
function zoom(keyframe) {
  const image = element("img", { alt: "The frame" });
  image.onerror = () => {
    image.onload = image.onerror = null;
    image.src = `${data.pictures}/${keyframe.picture}`;
    $("panes").replaceChildren(image);
  };
  image.onload = () => {
    const [x, y, width, height] = keyframe.box.map((each) => each * (keyframe.scaled ? image.naturalWidth / keyframe.scaled : 1));
    const [whole, close] = [element("canvas", { width: image.naturalWidth, height: image.naturalHeight }), element("canvas", { width: 720, height: 720 })];
    const pen = Object.assign(whole.getContext("2d"), { strokeStyle: "#ffd60a", lineWidth: Math.max(1, whole.width / 400) });
    pen.drawImage(image, 0, 0);
    pen.strokeRect(x - pen.lineWidth, y - pen.lineWidth, width + 2 * pen.lineWidth, height + 2 * pen.lineWidth);
    const side = 1.5 * Math.max(width, height);
    Object.assign(close.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(image, x + (width - side) / 2, y + (height - side) / 2, side, side, 0, 0, 720, 720);
    $("panes").replaceChildren(whole, close);
  };
  $("panes").replaceChildren();
  $("zoomed").replaceChildren(...keyframe.texts.map((text) => element("p", {}, wording(text))));
  image.src = keyframe.large;
  $("zoom").showModal();
}
