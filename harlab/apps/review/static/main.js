// Starts the review page. `state.js` has what the modules share, and `commands.js` what the user can do.
import { startAlerts } from "./alerts.js";
import { get, Refusal } from "./api.js";
import { startClasses } from "./classes.js";
import { startControls } from "./controls.js";
import { byId, showText } from "./dom.js";
import { startGestures } from "./gestures.js";
import { startLanes } from "./lanes.js";
import { startMedia } from "./media.js";
import { startModel } from "./model.js";
import { startMoments } from "./moments.js";
import { startNavigation } from "./navigation.js";
import { startPlayer } from "./player.js";
import { startRescue } from "./rescue.js";
import { startSelection } from "./selection.js";
import { state, update } from "./state.js";
import { startStreams } from "./streams.js";

try {
  startAlerts();
  update({ project: await get("project") });
  byId("project").textContent = state.project.name;
  startLanes();
  startStreams();
  startMedia();
  startPlayer();
  startSelection();
  startMoments();
  startModel();
  startGestures();
  startControls();
  await Promise.all([startClasses(), startNavigation(), startRescue()]);
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  showText(byId("trouble"), `The page could not start. ${error.message}`);
}
