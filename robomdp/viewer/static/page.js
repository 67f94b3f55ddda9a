// Shows the sections that the server sends, and reports what the user does.
// Names from logs and URDFs only ever become text: nothing here writes HTML.

import { drawCurve, drawStrips } from "./charts.js";
import { Steering } from "./steering.js";

const SCENE_PATIENCE_MS = 15000;
const CLOCK_SAMPLES = 200;
const $ = (id) => document.getElementById(id);
const sections = {};
const socket = new WebSocket(new URL("control", location.href.replace("http", "ws")));
let clockOffsets = []; // the server's time less ours, in s, by each of the latest updates

function send(type, fields = {}) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, ...fields }));
}

// The quickest update tells best. Its time on the way makes an input seem older, never newer.
function serverTime() {
  return performance.now() / 1000 + Math.max(...clockOffsets);
}

const steering = new Steering((input) => send("steer", { ...input, at_s: serverTime() }));

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function tableRow(...cells) {
  return element("tr", ...cells.map((cell) => element("td", cell)));
}

function showCheckbox(id, value) {
  $(id).parentElement.hidden = value === null;
  $(id).checked = Boolean(value);
}

const count = (number) => number.toLocaleString("en");
let isScrubbing = false;

const show = {
  heading({ title, subtitle, notes }) {
    document.title = `${title} - robomdp`;
    $("title").textContent = title;
    $("subtitle").textContent = subtitle;
    $("notes").replaceChildren(...notes.map((note) => element("li", note)));
  },

  live(live) {
    $("status").textContent = live.status;
    $("stop").hidden = false;
    $("resume").hidden = !live.awaits_confirmation;
    $("steering").hidden = !live.is_driven;
    steering.isEnabled = live.is_driven;
    showCheckbox("real-time", live.real_time);
    showCheckbox("every-tick", live.every_tick);
  },

  player(player) {
    $("player").hidden = false;
    $("episode").max = player.episodes;
    if (document.activeElement !== $("episode")) $("episode").value = player.episode + 1;
    $("episode").title = player.seed ? `Seed ${player.seed}` : "";
    $("episodes").textContent = `of ${count(player.episodes)}`;
    $("play").textContent = player.is_playing ? "Pause" : "Play";
    $("seek").max = player.steps - 1;
    if (!isScrubbing) $("seek").value = player.index;
    $("position").textContent =
      `Step ${count(player.index + 1)} of ${count(player.steps)}, ${player.time_s.toFixed(2)} s`;
    if (document.activeElement !== $("speed")) $("speed").value = player.speed;
  },

  jumps({ falls, late, unlikely }) {
    $("jumps").hidden = false;
    $("next-fall").textContent = `Next fall (${count(falls)})`;
    $("next-fall").disabled = !falls;
    $("next-late").textContent = `Next late step (${count(late)})`;
    $("next-late").disabled = !late;
    const ending = unlikely === null ? ": searching…" : unlikely.length ? "…" : ": none";
    const options = (unlikely ?? []).map((text, rank) => new Option(text, rank));
    $("unlikely").replaceChildren(new Option(`Least likely transitions${ending}`, -1), ...options);
    $("unlikely").disabled = !options.length;
  },

  belief(conditions) {
    $("belief").hidden = !conditions;
    const rows = (conditions ?? []).map(([name, probability]) => {
      const bar = element("progress");
      bar.value = probability;
      return tableRow(name, bar, `${(100 * probability).toFixed(0)}%`);
    });
    $("conditions").replaceChildren(...rows);
  },

  decision(decision) {
    $("decision").hidden = false;
    $("model-source").textContent = decision.source;
    $("cell-and-actions").hidden = !decision.cell;
    if (!decision.cell) return;
    for (const id of ["cell", "predicted", "actual"]) $(id).textContent = decision[id];
    $("value-name").textContent = decision.value_name;
    const rows = decision.actions.map((action) => {
      const name = action.is_taken ? `${action.name} (taken)` : action.name;
      const row = tableRow(name, action.value?.toFixed(3) ?? "-", count(action.count));
      row.classList.toggle("taken", action.is_taken);
      return row;
    });
    $("actions").replaceChildren(...rows);
  },

  curve(points) {
    $("learning").hidden = !points?.length;
    if (points?.length) drawCurve($("curve"), points);
  },
};

function drawCharts() {
  if (sections.strips) drawStrips($("footfall"), $("velocity"), sections.strips, sections.cursor);
}

socket.onopen = () => {
  send("next");
  reportWhenShown(performance.now());
};

socket.onmessage = (event) => {
  const update = JSON.parse(event.data);
  clockOffsets = [...clockOffsets.slice(-CLOCK_SAMPLES), update.clock_s - performance.now() / 1000];
  Object.assign(sections, update.sections);
  for (const [name, section] of Object.entries(update.sections)) show[name]?.(section);
  if ("strips" in update.sections || "cursor" in update.sections) drawCharts();
  requestAnimationFrame(() => send("next"));
};

socket.onclose = () => {
  steering.release();
  steering.isEnabled = false;
  $("status").textContent = "The command has ended, or the connection is lost.";
  for (const control of document.querySelectorAll("button, input, select")) control.disabled = true;
};

// A run waits for this. Without WebGL there is no 3D picture, but the rest still works.
function reportWhenShown(sinceMs) {
  const hasRobot = $("scene").contentWindow.__viserMutable?.nodeRefFromName["/world/robot"];
  if (!hasRobot && performance.now() - sinceMs < SCENE_PATIENCE_MS) {
    setTimeout(reportWhenShown, 20, sinceMs);
    return;
  }
  requestAnimationFrame(() => {
    document.body.dataset.shown = hasRobot ? "robot" : "no robot";
    send("shown");
  });
}

function stop() {
  steering.release();
  send("stop");
}

function onKeyDown(event) {
  const isTyping = event.target.matches?.("input[type=number], select");
  if (sections.live && ["Space", "Escape"].includes(event.code)) {
    event.preventDefault();
    stop();
  } else if (sections.player && !isTyping) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.code];
    if (direction) send(event.shiftKey ? "tick" : "step", { value: direction });
    else if (event.code === "Space") $("play").click();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}

function listenForKeys(view) {
  view.addEventListener("keydown", onKeyDown, true);
  // Space must not also press the button that has the focus, which may be Resume.
  view.addEventListener("keyup", (event) => event.code === "Space" && event.preventDefault(), true);
  steering.listenTo(view);
}

// viser draws the robot, and its own panels are hidden.
function adoptScene() {
  const style = element("style", "body * { visibility: hidden !important; }");
  style.append("canvas { visibility: visible !important; }");
  $("scene").contentDocument.head.append(style);
  listenForKeys($("scene").contentWindow);
}

const scene = $("scene").contentDocument;
if (scene.readyState === "complete" && scene.URL !== "about:blank") adoptScene();
else $("scene").onload = adoptScene;
listenForKeys(window);
window.onresize = drawCharts;

$("stop").onpointerdown = stop;
$("stop").onclick = stop;
$("resume").onclick = () => send("confirm");
$("real-time").onchange = ({ target }) => send(target.checked ? "real_time" : "full_speed");
$("every-tick").onchange = ({ target }) => send("every_tick", { value: +target.checked });
$("play").onclick = () => send("play", { value: +!sections.player.is_playing });
$("step-back").onclick = () => send("step", { value: -1 });
$("step-forward").onclick = () => send("step", { value: 1 });
$("episode").onchange = ({ target }) => send("episode", { value: Math.min(target.value - 1, 1e12) });
$("speed").onchange = ({ target }) => send("speed", { value: +target.value });
$("seek").oninput = ({ target }) => send("seek", { value: +target.value });
$("seek").onpointerdown = () => (isScrubbing = true);
$("seek").onpointerup = $("seek").onpointercancel = () => (isScrubbing = false);
$("next-fall").onclick = () => send("fall");
$("next-late").onclick = () => send("late");
$("unlikely").onchange = ({ target }) => send("unlikely", { value: +target.value });
