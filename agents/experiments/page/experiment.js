// Shows whatever the server says is due. All text is set as text, and never as HTML.

const main = document.querySelector("main");
const query = new URLSearchParams([...new URLSearchParams(location.search)].map(([k, v]) => [k.toLowerCase(), v]));
const KEYS = "1234567890qwertyuiopasdfghjklzxcvbnm";
const MOVES = { LEFT: ["←", "ArrowLeft"], UP: ["↑", "ArrowUp"], DOWN: ["↓", "ArrowDown"], RIGHT: ["→", "ArrowRight"] };
const PROMPTS = {
  exposure: "Look at the picture and its name.",
  comprehension: "Which picture is this?",
  walk: "Walk this path.",
  production: "What is this called?",
  catch: "Copy this name.",
};
const REFUSALS = {
  link: "Please open this study through its link on Prolific.",
  again: "You have already taken part in this study.",
  malformed: "This link is damaged, or this session has ended. Please tell the researcher.",
};
// A second click of a double click must not answer the next screen.
const SETTLING_MS = 300;

// What this browser keeps for this link. A preview starts anew with each visit.
const isPreview = location.pathname.includes("/researcher/");
const slot = `brica ${location.pathname}${location.search}`;
const kept = JSON.parse((!isPreview && localStorage.getItem(slot)) || "{}");
function keep(changes) {
  Object.assign(kept, changes);
  if (!isPreview) localStorage.setItem(slot, JSON.stringify(kept));
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function persistently(attempt) {
  const notice = document.querySelector("#connection");
  for (;;) {
    try {
      const result = await attempt();
      notice.hidden = true;
      return result;
    } catch {
      notice.hidden = false;
      await pause(1000);
    }
  }
}

// Sending a request twice does no harm, so it is repeated until the server answers.
const ask = (path, body) => persistently(async () => {
  const options = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, { ...options, signal: AbortSignal.timeout(15000) });
  if (reply.status >= 500) throw new Error(reply.statusText);
  return reply.ok || reply.status === 429 ? reply.json() : { refusal: "malformed" };
});

function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const text = (words) => element("p", "text", words.trim());
const utterance = (words) => element("p", "utterance", words);

const picture = (state, number) => persistently(async () => {
  const image = Object.assign(new Image(), { src: `pictures/${state.token}/${number}`, alt: "A picture", draggable: false });
  await image.decode();
  return image;
});

let shownAt = 0;

function button(label, key, act, className = "") {
  const made = element("button", className, label);
  made.dataset.key = key ?? "";
  if (key?.length === 1) made.append(element("kbd", "", key));
  made.onclick = (event) => {
    if (event.detail) made.blur(); // After a mouse click, Enter still means "go on".
    if (performance.now() - shownAt > SETTLING_MS) act();
  };
  return made;
}

document.onkeydown = (event) => {
  const isOwn = event.target.matches("textarea, a") || (event.target.matches("button") && event.key === "Enter");
  if (isOwn || event.ctrlKey || event.metaKey || event.altKey) return;
  const match = [...main.querySelectorAll("button")].find((own) => own.dataset.key.toLowerCase() === event.key.toLowerCase());
  if (!match) return;
  event.preventDefault();
  if (!event.repeat) match.click();
};

function show(kind, ...children) {
  main.replaceChildren(...children);
  main.dataset.screen = kind;
  scrollTo(0, 0);
  shownAt = performance.now();
}

// `build` gets a function that ends the screen with a response. The clock starts as it is shown.
const screen = (kind, build) => new Promise((resolve) => {
  show(kind, ...build((response = "") => {
    for (const own of main.querySelectorAll("button")) own.disabled = true;
    resolve({ response, ms: Math.round(performance.now() - shownAt) });
  }));
});

const onward = (done, label = "Continue") => button(label, "Enter", () => done(), "go");

// Buttons from which a sequence is built. Each choice is [symbol, label, key].
function builder(choices, limit, done) {
  const built = [];
  const line = element("p", "utterance built");
  line.setAttribute("aria-live", "polite");
  const change = (edit) => () => {
    edit();
    line.textContent = built.map(([, label]) => label).join(" ");
    undo.disabled = finish.disabled = !built.length;
  };
  const undo = button("Undo", "Backspace", change(() => built.pop()));
  const finish = button("Done", "Enter", () => done(built.map(([symbol]) => symbol).join(" ")), "go");
  undo.disabled = finish.disabled = true;
  const buttons = choices.map((own) => button(own[1], own[2], change(() => built.length < limit && built.push(own))));
  return [line, element("div", "row", ...buttons), element("div", "row", undo, finish)];
}

async function take(state) {
  const trial = state.trial;
  if (trial.kind === "question") {
    const box = Object.assign(element("textarea"), { rows: 6, maxLength: about.longest_comment, ariaLabel: about.texts.question });
    return screen(trial.kind, (done) => [text(about.texts.question), box, onward(() => done(box.value.toWellFormed()))]);
  }
  const candidates = await Promise.all(trial.candidates.map((number) => picture(state, number)));
  const shown = [element("p", "prompt", PROMPTS[trial.kind])];
  if (trial.picture !== null) shown.push(await picture(state, trial.picture));
  if (trial.utterance !== null) shown.push(utterance(trial.utterance));
  return screen(trial.kind, (done) => {
    if (trial.kind === "exposure") {
      const next = Object.assign(onward(done), { disabled: true });
      setTimeout(() => { next.disabled = false; }, 1000 * about.exposure_seconds);
      return [...shown, next];
    }
    if (trial.kind === "comprehension") {
      const buttons = candidates.map((image, place) => button(image, KEYS[place], () => done(String(place))));
      return [...shown, element("div", "row candidates", ...buttons)];
    }
    if (trial.kind === "walk") {
      return [...shown, ...builder(Object.entries(MOVES).map((own) => own.flat()), about.longest_walk, done)];
    }
    return [...shown, ...builder(state.words.map((word, place) => [word, word, KEYS[place]]), state.limit, done)];
  });
}

// What is read before a trial: the answer to the one before, and any instructions.
async function lead(state) {
  if (state.feedback) {
    const { correct } = state.feedback;
    const verdict = element("h1", correct ? "right" : "wrong", correct ? "✓ Right" : "✗ The answer was:");
    const image = await picture(state, state.feedback.picture);
    await screen("feedback", (done) => [verdict, image, utterance(state.feedback.utterance), onward(done)]);
  }
  for (const words of [state.number === 0 && about.texts.instructions, state.trial?.instructions].filter(Boolean)) {
    await screen("instructions", (done) => [text(words), onward(done)]);
  }
}

async function join() {
  if (!kept.key) keep({ key: [...crypto.getRandomValues(new Uint8Array(16))].map((n) => n.toString(16).padStart(2, "0")).join("") });
  const visitor = { key: kept.key };
  for (const name of ["prolific_pid", "study_id", "session_id"]) visitor[name] = query.get(name) ?? "";
  let state = await ask("join", visitor);
  if (state.token || state.refusal) return state;
  const { response } = await screen("consent", (done) => [
    element("h1", "", about.title),
    text(about.texts.consent),
    element("div", "row", button("I do not agree", null, () => done("no")), button("I agree", null, () => done("yes"), "go")),
  ]);
  if (response === "no") return { refusal: "declined" };
  while (["wait", "flood"].includes((state = await ask("join", { ...visitor, consents: true })).refusal)) {
    show("wait", text(about.texts.wait));
    await pause(5000);
  }
  return state;
}

const about = await ask("about");
document.title = about.title;
let state = await join();
while (state.token) {
  // A response is kept here until the server has it, so that it outlasts a reload.
  if (kept.pending?.token === state.token && kept.pending.number === state.number) {
    state = await ask("respond", kept.pending);
    keep({ pending: null });
    continue;
  }
  Object.assign(document.querySelector("progress"), { hidden: false, max: state.total, value: state.number });
  document.querySelector("#count").textContent = `${isPreview ? "Preview: " : ""}${state.number} of ${state.total}`;
  const step = `${state.token} ${state.number}`;
  if (kept.led !== step) await lead(state);
  keep({ led: step });
  if (!state.trial) break;
  keep({ pending: { token: state.token, number: state.number, ...await take(state) } });
}
if (state.refusal) {
  const declined = "You have not taken part, and nothing has been stored. You can close this page.";
  show("refusal", text({ ...REFUSALS, declined, full: about.texts.full }[state.refusal]));
} else {
  const link = Object.assign(element("a", "", "Return to Prolific"), { href: state.end.link });
  show("end", text(state.end.text), ...(state.end.code ? [text(`Your completion code is ${state.end.code}.`), link] : []));
}
