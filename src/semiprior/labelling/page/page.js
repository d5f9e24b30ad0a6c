// All that comes from the table is set as text, and never parsed as HTML.
const KEYS = "1234567890";
const MOST_SHARES = 12;
const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const search = byId("search");

let state = null; // the server's last reply
let question = null; // the row on the screen, which only its user's own actions replace
let shown = []; // its options, each with a key
let isWaiting = false;
let actions = 0;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function draw(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

async function ask(path, body) {
  const how = body && { method: "POST", body: JSON.stringify(body) };
  const reply = await fetch(path, how).catch(() => {
    throw new Error("`semiprior label` has stopped. Every earlier answer is in its file.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

// A key that is pressed before the next row shows would label a row that nobody has seen.
async function act(path, key, labels = {}) {
  if (isWaiting) return;
  isWaiting = true;
  actions += 1;
  try {
    state = await ask(path, key === undefined ? undefined : { key, labels });
    if (path !== "save") showQuestion(state.question);
    showModel();
    byId("error").textContent = state.error && state.error[0].toUpperCase() + state.error.slice(1);
  } catch (error) {
    byId("error").textContent = `Nothing was written. ${error.message}`;
  } finally {
    isWaiting = false;
  }
}

async function poll() {
  const before = actions;
  const reply = isWaiting || document.hidden ? null : await ask("state").catch(() => null);
  if (reply && state && before === actions) {
    const hasMoved = reply.question?.key !== question?.key;
    state = reply;
    if (hasMoved) showQuestion(reply.question); // another tab has answered
    showModel();
  }
  setTimeout(poll, 1000);
}

const choose = (option) => act("answer", question.key, { ...question.labels, ...option.labels });
const skip = () => question && act("skip", question.key);
const undo = () => state?.last && act("undo", state.last.key);

function showQuestion(next) {
  const isNew = next?.key !== question?.key || !next;
  question = next;
  search.value = "";
  byId("answering").hidden = byId("skip").disabled = !next;
  if (!next) {
    byId("place").textContent = "";
    byId("row").replaceChildren("Every row has been answered.");
    shown = [];
    return;
  }
  const why = next.is_random
    ? "drawn at random to score the model, so it has no proposal"
    : "chosen to teach the model";
  byId("place").textContent = `${next.place} · ${why}`;
  byId("so-far").textContent = next.so_far && `So far: ${next.so_far}. Esc starts again.`;
  search.placeholder = next.takes_new.length ? "Type to search, or to add a class" : "Type to search";
  if (isNew) showRow(next);
  showOptions();
}

function showRow({ texts, pictures, cells }) {
  const titled = ([name, text]) => [
    make("p", { className: "quiet" }, texts.length > 1 ? name : ""),
    make("p", { className: "text", dir: "auto" }, text),
  ];
  const cell = ([name, text]) => make("div", {}, make("dt", {}, name), make("dd", {}, text));
  byId("row").replaceChildren(
    ...pictures.map(([alt, src]) => make("img", { alt, src })),
    ...texts.flatMap(titled),
    make("dl", {}, ...cells.map(cell)),
  );
  byId("row").scrollTop = 0;
}

function matching(typed) {
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const words = plain(typed).split(/\s+/);
  const isExact = ({ labels }) =>
    Object.entries(labels).length === 1 && plain(Object.values(labels)[0]) === plain(typed);
  const rank = (option) => (isExact(option) ? 0 : plain(option.text).startsWith(plain(typed)) ? 1 : 2);
  const found = question.options
    .filter((option) => words.every((word) => plain(option.text).includes(word)))
    .sort((one, other) => rank(one) - rank(other));
  const added = question.takes_new
    .filter((name) => !found.some((option) => isExact(option) && name in option.labels))
    .map((name) => ({ text: `Add “${typed}” to ${name}`, labels: { [name]: typed } }));
  return [...found, ...added];
}

function showOptions() {
  const typed = search.value.trim();
  const found = typed ? matching(typed) : question.options;
  // Where the classes are digits, each is on its own key.
  const areDigits = found.every((option) => /^[0-9]$/.test(option.text));
  shown = found.slice(0, KEYS.length).map((option, at) => {
    const key = typed ? (at ? "" : "Enter") : areDigits ? option.text : KEYS[at];
    return { ...option, key };
  });
  byId("options").replaceChildren(...shown.map(buttonFor));
  const rest = found.length - shown.length;
  const nothing = typed ? "Nothing matches." : "Type this row's class, and press Enter.";
  byId("more").textContent = rest ? `Type to search ${rest} more.` : found.length ? "" : nothing;
}

function buttonFor(option) {
  const chance = option.probability == null ? "" : percent(option.probability);
  const button = make(
    "button",
    { className: option.key === "Enter" ? "first" : "", onclick: () => choose(option) },
    option.key ? make("kbd", {}, option.key) : "",
    make("span", { dir: "auto" }, option.text),
    make("span", { className: "quiet" }, chance),
  );
  if (chance) button.style.setProperty("--chance", chance);
  return button;
}

function showModel() {
  const { model, last } = state;
  const skipped = state.skipped_random
    ? [`The score and the shares leave out ${state.skipped_random} skipped of the random rows.`]
    : [];
  byId("count").textContent = `${state.labelled} labelled, ${state.random} of them at random`;
  byId("undo").disabled = !last;
  byId("undo-text").textContent = last ? `Undo ${last.text ? `“${last.text}”` : "the skip"}` : "Undo";
  for (const name of ["score", "basis", "advice", "message"]) {
    if (byId(name).textContent !== model[name]) byId(name).textContent = model[name];
  }
  byId("notes").replaceChildren(...[...model.notes, ...skipped].map((note) => make("li", {}, note)));
  byId("save").disabled = !model.has_model || model.is_saving;
  byId("save").textContent = model.is_saving ? "Saving after the refit…" : "Save the model";
  byId("busy").textContent = model.is_busy ? "Refitting…" : "";
  showCurve(model.curve, model.is_share ? percent : (value) => value.toFixed(2), model.is_share);
  showShares(model.shares);
}

function showCurve(points, format, isShare) {
  if (points.length < 2) return byId("curve").replaceChildren();
  const upper = points.map(([count, score, error]) => [count, Math.min(score + error, isShare ? 1 : Infinity)]);
  const lower = points.map(([count, score, error]) => [count, Math.max(score - error, 0)]);
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const top = Math.max(...upper.map(([, score]) => score));
  const bottom = Math.min(...lower.map(([, score]) => score));
  const x = (count) => 38 + (254 * (count - first)) / (last - first);
  const y = (score) => 106 - (98 * (score - bottom)) / (top - bottom || 1);
  const path = (pairs) => pairs.map(([count, score]) => `${x(count)},${y(score)}`).join(" ");
  byId("curve").replaceChildren(
    draw("polygon", { points: path([...upper, ...lower.reverse()]) }),
    draw("polyline", { points: path(points) }),
    ...points.map(([count, score]) => draw("circle", { cx: x(count), cy: y(score), r: 2.5 })),
    draw("text", { x: 0, y: 12 }, format(top)),
    draw("text", { x: 0, y: 108 }, format(bottom)),
    draw("text", { x: 38, y: 124 }, first),
    draw("text", { x: 296, y: 124, "text-anchor": "end" }, `${last} labels`),
  );
}

function showShares(shares) {
  if (!shares.length) return byId("shares").replaceChildren();
  const isChecked = shares.some(({ low }) => low !== null);
  const caption = isChecked ? "Shares, with 95% intervals" : "Shares of the predictions, unchecked";
  const line = ({ text, share, low, high }) => {
    const interval = low === null ? "" : `${Math.round(100 * low)}–${percent(high)}`;
    return make("tr", {}, ...[text, percent(share), interval].map((cell) => make("td", {}, cell)));
  };
  const largest = shares.toSorted((one, other) => other.share - one.share).slice(0, MOST_SHARES);
  byId("shares").replaceChildren(make("caption", {}, caption), ...largest.map(line));
}

function onKey(event) {
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  const isTyping = search.value !== "";
  const option = shown.find(({ key }) => key === event.key);
  let action = null;
  if (isChord) action = event.key === "z" && !isTyping ? undo : null;
  else if (event.key === "Escape") action = () => (search.blur(), act("state"));
  else if (event.key === "Enter") action = option && event.target === search && (() => choose(option));
  else if (isTyping) action = null;
  else if (event.key === "ArrowLeft") action = undo;
  else if (event.key === "ArrowRight") action = skip;
  else if (event.key === "/") action = () => (search.focus(), (shown = []));
  else if (option) action = () => choose(option);
  if (action) {
    event.preventDefault();
    if (!event.repeat) action();
  } else if (!isChord && event.key.length === 1 && event.key !== " ") {
    search.focus();
  }
}

document.addEventListener("keydown", onKey);
search.addEventListener("input", showOptions);
byId("skip").addEventListener("click", skip);
byId("undo").addEventListener("click", undo);
byId("save").addEventListener("click", () => act("save", ""));
await act("state");
poll();
