// The panel of the model, and the poll through which the page learns of new suggestions and of other tabs' edits.
import { get, ignoreFailure, Refusal, RequestFailed, send, sleep } from "./api.js";
import { loadClasses } from "./classes.js";
import { attempt, byId, element, say, setText, showText } from "./dom.js";
import { load, requireSaved } from "./labels.js";
import { showDisagreement } from "./moments.js";
import { state, update, watch } from "./state.js";
import { clockText } from "./time.js";

const POLL_SECONDS = 1;
const ANSWER_SECONDS = 20;
const DISAGREEMENT_COUNT = 20;
const ACTIVITIES = { preparing: "Preparing the recordings", retraining: "Retraining" };

let timelineRequests = 0;

async function loadTimeline() {
  const [{ recording }, request] = [state, ++timelineRequests];
  if (!recording) return;
  const { rows } = await get(`recordings/${recording.index}/timeline`);
  if (request === timelineRequests && recording === state.recording) update({ suggestions: rows });
}

async function loadDisagreements() {
  const { disagreements } = await get("disagreements", { count: DISAGREEMENT_COUNT });
  if (JSON.stringify(disagreements) !== JSON.stringify(state.disagreements)) update({ disagreements });
}

async function poll() {
  let seen = {};
  for (; ; await sleep(POLL_SECONDS)) {
    try {
      const status = await get("status", null, AbortSignal.timeout(ANSWER_SECONDS * 1000));
      update({ status, connected: true });
      const [newLabels, newAdvice] = ["labels_version", "version"].map((name) => status[name] !== seen[name]);
      const requests = [
        (newLabels || newAdvice) && loadClasses(),
        newLabels && get("project").then((project) => update({ project })),
        newLabels && state.recording && load(state.recording.index),
        newAdvice && loadTimeline(),
        newAdvice && loadDisagreements(),
      ];
      seen = status;
      Promise.all(requests).catch((error) => {
        ignoreFailure(error);
        if (error.serverIsGone) seen = {};
        else say(error.message);
      });
    } catch (error) {
      if (!(error instanceof RequestFailed)) throw error;
      seen = {};
      update({ connected: !error.serverIsGone });
      if (!error.serverIsGone) say(error.message);
    }
  }
}

export async function retrain() {
  await requireSaved();
  update({ status: await send("POST", "retrain") });
}

export async function stopRetraining() {
  update({ status: await send("POST", "retrain/stop") });
}

export async function copyFitCommand() {
  await navigator.clipboard.writeText(byId("fit-command").textContent).catch(() => {
    throw new Refusal("The browser does not allow copying here. Select the command and copy it yourself.");
  });
  say("The command is copied.");
}

function showStatus() {
  const { activity, progress, source, score, model, command, problem } = state.status;
  const [start, stop] = [byId("retrain"), byId("stop-retraining")];
  const hadFocus = [start, stop].includes(document.activeElement);
  [start.hidden, stop.hidden] = [activity === "retraining", activity !== "retraining"];
  if (hadFocus) (start.hidden ? stop : start).focus();
  setText(byId("suggestions-hint"), activity === "suggesting" ? "updating…" : "bar: confidence");
  byId("activity").hidden = !(activity in ACTIVITIES);
  setText(
    byId("activity-text"),
    `${ACTIVITIES[activity] ?? ""}${progress === null ? "…" : `: ${Math.round(100 * progress)}%`}`,
  );
  if (progress === null) byId("progress").removeAttribute("value");
  else byId("progress").value = progress;
  setText(byId("fit-command"), command || state.project.fit_command);
  showText(byId("source"), source);
  showText(byId("score"), score);
  showText(byId("problem"), problem);
  setText(
    byId("folders"),
    `Your labels are in ${state.project.out}.${model ? ` The retrained model is in ${model}.` : ""}`,
  );
}

function disagreementRow(row) {
  const place = `${state.project.recordings[row.recording].id}, ${clockText(row.start, 0)} · ${Math.round(100 * row.confidence)}% sure`;
  return element(
    "li",
    {},
    element(
      "button",
      { title: `You: ${row.label}. Model: ${row.predicted}.`, onclick: () => attempt(() => showDisagreement(row)) },
      element("span", { className: "text" }, element("b", {}, row.label), ` or ${row.predicted}?`),
      element("span", { className: "text quiet" }, place),
    ),
  );
}

function showDisagreements() {
  const count = state.disagreements.length;
  byId("doubts").hidden = !count;
  byId("doubts-title").textContent = `${count} ${count === 1 ? "label" : "labels"} to check`;
  byId("disagreements").replaceChildren(...state.disagreements.map(disagreementRow));
}

export function startModel() {
  watch(["status"], showStatus);
  watch(["disagreements"], showDisagreements);
  watch(["recording"], () => loadTimeline().catch(ignoreFailure));
  poll();
}
