// Keys, moves and saves. The files hold every decision; only the undo history lives here.

import * as draw from "./drawing.js";

const { byId, say } = draw;
const views = { links: { at: -1, history: [] }, human: { at: -1, history: [] } };
let view = "links";
let about, item;
let search = { hits: [], marked: 0, finished: Promise.resolve() };

async function ask(path, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const reply = await fetch(path, options).catch(() => {
    throw new Error("Nothing was saved: `oven review` has stopped. Start it again.");
  });
  const value = await reply.json().catch(() => ({ error: reply.statusText }));
  if (!reply.ok) throw Object.assign(new Error(value.error), { status: reply.status });
  return value;
}

// A key that comes while the page is changing is ignored: it would decide something unseen.
async function act(action) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    if (error.status === 409) await move("here").catch(() => {});
    say(error.message, true);
  } finally {
    document.body.ariaBusy = "false";
  }
}

async function move(to, at = views[view].at, target = view) {
  const filters = target === "links"
    ? { source: byId("source").value, show: byId("show").value }
    : { show: byId("rows").value };
  const shown = await ask(`${target}?${new URLSearchParams({ at, to, ...filters })}`);
  view = document.body.dataset.view = target;
  item = shown.item;
  views[view].at = item?.at ?? -1;
  closeBoxes();
  byId("file").textContent = `Saves to ${about.files[view]}`;
  draw.drawCounts(shown);
  if (item && view === "links") draw.drawLink(item, about, (entity) => act(() => choose(entity)));
  if (item && view === "human") draw.drawRow(item, about);
}

async function decide(decision, summary) {
  const { at, decision: was, answer } = item;
  const saved = await ask(view, { at, decision, was });
  views[view].history.push({ at, decision: was, was: saved.decision });
  say(`Saved: ${answer} → ${summary}`);
  await move(decision ? "undecided" : "here");
}

async function undo() {
  const { history } = views[view];
  if (!history.length) return say("There is nothing to undo. X clears an earlier decision.");
  const step = history.at(-1);
  await ask(view, step).catch((error) => {
    if (error.status === 409) history.pop();
    throw error;
  });
  history.pop();
  await move("here", step.at);
  say(`Undone: ${item.answer}`);
}

const choose = (entity) => decide(entity.entity_id, entity.title);

function judge(link_is_right, is_visible, question = item.decision?.question ?? "") {
  const decision = { link_is_right, is_visible, question };
  return decide(decision, draw.rowDecision(decision));
}

function openBox(box, input, text) {
  byId(box).hidden = false;
  byId(input).value = text;
  byId(input).focus();
  byId(input).select();
}

function closeBoxes() {
  document.activeElement.blur();
  byId("searching").hidden = byId("rewriting").hidden = true;
}

function drawHits() {
  const cards = search.hits.map((entity, place) => draw.entityCard(entity, {
    marked: place === search.marked,
    choose: () => act(() => choose(entity)),
  }));
  byId("hits").replaceChildren(...(cards.length ? cards : ["No entity has these words."]));
  cards[search.marked]?.scrollIntoView({ block: "nearest" });
}

function startSearch() {
  const own = (search = { hits: [], marked: 0 });
  own.finished = ask(`search?${new URLSearchParams({ text: byId("search").value })}`).then(
    (hits) => {
      own.hits = hits;
      if (own === search) drawHits(); // an earlier search may answer later
    },
    (error) => say(error.message, true));
}

function markHit(step) {
  search.marked = Math.max(0, Math.min(search.hits.length - 1, search.marked + step));
  drawHits();
}

function switchTo(target) {
  say("");
  return move(views[target].at < 0 ? "undecided" : "here", views[target].at, target);
}

function nextOption(select) {
  if (!select.checkVisibility()) return undefined;
  select.selectedIndex = (select.selectedIndex + 1) % select.length;
  return move("undecided", -1);
}

const ANYWHERE = {
  s: () => nextOption(byId("source")),
  f: () => nextOption(byId(view === "links" ? "show" : "rows")),
  l: () => switchTo("links"),
  t: () => switchTo("human"),
  arrowleft: () => move("previous"),
  arrowright: () => move("next"),
  u: undo,
  x: () => item?.decision && decide(null, "undecided"),
  escape: closeBoxes,
};
const ON_AN_ITEM = {
  links: {
    enter: () => item.entity_id
      ? choose(item.candidates[0])
      : say("There is no link to accept. Choose a number, search or drop.", true),
    d: () => decide("drop", "dropped"),
    "/": () => {
      openBox("searching", "search", item.text.replaceAll("_", " "));
      byId("hits").replaceChildren();
      startSearch();
    },
    ...Object.fromEntries([1, 2, 3, 4, 5].map((number) =>
      [number, () => item.candidates[number - 1] && choose(item.candidates[number - 1])])),
  },
  human: {
    y: () => judge(true, true, byId("rewriting").hidden ? undefined : byId("question").value),
    h: () => judge(true, false),
    n: () => judge(false, null),
    e: () => openBox("rewriting", "question", item.decision?.question || item.question),
  },
};
const IN_A_BOX = {
  search: {
    enter: async () => {
      await search.finished;
      if (search.hits.length) await choose(search.hits[search.marked]);
    },
    arrowdown: () => markHit(1),
    arrowup: () => markHit(-1),
    escape: closeBoxes,
  },
  question: { enter: ON_AN_ITEM.human.y, escape: closeBoxes },
};

const actionFor = (key) => ANYWHERE[key] ?? (item && ON_AN_ITEM[view][key]);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = event.key.toLowerCase();
  const { id, tagName } = event.target;
  if (tagName === "SELECT" || (key === "enter" && event.target.matches("a, button, summary"))) return;
  const action = tagName === "INPUT" ? IN_A_BOX[id][key] : actionFor(key);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) act(action); // a held key must not decide many
});
for (const button of document.querySelectorAll("button[data-key]")) {
  button.onclick = () => {
    button.blur();
    act(() => actionFor(button.dataset.key)?.());
  };
}
// Nor may a double click decide two.
byId("item").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
byId("search").oninput = startSearch;
for (const select of document.querySelectorAll("select")) {
  select.onchange = () => act(() => move("undecided", -1));
}

document.body.ariaBusy = "false";
act(async () => {
  about = await ask("about");
  draw.drawAbout(about);
  await move("undecided");
});
