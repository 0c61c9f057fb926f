// Sends the camera's frames, as they are and never mirrored, for as long as the server asks for them.
import { send } from "./link.js";

const MAX_UNDER_WAY = 4; // enough to keep every stage busy; more would only be lag
const WISHES = { width: { ideal: 1280 }, height: { ideal: 720 }, frameRate: { ideal: 30, max: 30 }, resizeMode: "none" };
const FAULTS = {
  NotAllowedError: "the browser was not allowed to use the camera; allow it in the address bar, and start again",
  NotFoundError: "the browser finds no camera; plug the frame grabber in, and start again",
  NotReadableError: "the camera cannot be opened; close other programs that use it, and start again",
  insecure: "browsers lend their camera only to localhost or HTTPS; start the demo with --certificate",
  ended: "the camera was unplugged; plug it in, and start again",
};

export class Camera extends HTMLElement {
  #isWanted = false;
  #session = null;
  #fault = null;
  #underWayMs = []; // when each frame was captured whose result has not been shown

  follow({ camera: isWanted = false, camera_ms: shownMs = 0 }) {
    this.#underWayMs = this.#underWayMs.filter((stampMs) => stampMs > shownMs + 0.5); // it was rounded on its way
    if (isWanted === this.#isWanted) return;
    this.#isWanted = isWanted;
    if (isWanted) this.#open();
    else this.#session?.abort();
  }

  /** Why the run that has just ended had no camera, if it had none. */
  takeFault({ running }) {
    const fault = running ? null : this.#fault;
    if (fault) this.#fault = null;
    return fault;
  }

  async #open() {
    this.#session?.abort();
    const { signal } = (this.#session = new AbortController());
    if (!navigator.mediaDevices) return this.#fail(FAULTS.insecure);
    const chosen = this.querySelector("select").value;
    try {
      const video = { ...WISHES, ...(chosen && { deviceId: { exact: chosen } }) };
      const stream = await navigator.mediaDevices.getUserMedia({ video });
      const [track] = stream.getVideoTracks();
      if (signal.aborted) return track.stop();
      signal.addEventListener("abort", () => track.stop());
      track.onended = () => this.#fail(FAULTS.ended);
      await Promise.all([this.#capture(stream, signal), this.#list(track.getSettings().deviceId)]);
    } catch (error) {
      if (signal.aborted) return;
      this.querySelector("select").value = ""; // so that the next start takes any camera
      this.#fail(FAULTS[error.name] ?? FAULTS.NotReadableError);
    }
  }

  /** Browsers name their cameras only once one has been allowed. */
  async #list(currentId) {
    const cameras = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
    const select = this.querySelector("select");
    select.replaceChildren(...cameras.map(({ label, deviceId }) => new Option(label, deviceId)));
    select.value = currentId;
    select.onchange = () => this.#isWanted && this.#open();
    select.parentElement.hidden = cameras.length < 2;
  }

  async #capture(stream, signal) {
    const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
    const encoder = new Worker(new URL("./encoder.js", import.meta.url));
    encoder.onmessage = ({ data }) => (data ? send(data) : this.#fail(FAULTS.NotReadableError));
    signal.addEventListener("abort", () => encoder.terminate());
    let lastMs = 0;
    const onFrame = (nowMs, { captureTime: stampMs = nowMs }) => {
      if (signal.aborted) return;
      video.requestVideoFrameCallback(onFrame);
      if (this.#underWayMs.length >= MAX_UNDER_WAY || stampMs <= lastMs) return; // it is skipped
      const frame = new VideoFrame(video, { timestamp: 0 });
      encoder.postMessage({ frame, stampMs }, [frame]);
      this.#underWayMs.push((lastMs = stampMs));
    };
    this.#underWayMs = [];
    video.requestVideoFrameCallback(onFrame);
    await video.play();
  }

  #fail(fault) {
    this.#fault = fault;
    send("no camera");
  }
}
