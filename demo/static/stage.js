// A tab's picture area. It shows the captions of stage.py: a run's frames, and then its video or its slices.
import { Meter } from "./meter.js";
import { Slices } from "./slices.js";

const SIGNAL_TIMEOUT_MS = 2000;

export class Stage extends HTMLElement {
  #meter = new Meter();
  #slices = null;
  #watchdog;

  #part = (selector) => this.querySelector(selector);

  show(caption, picture = null) {
    const panel = this.closest("[role=tabpanel]");
    const camera = panel.querySelector("nodule-camera");
    camera?.follow(caption);
    this.toggleAttribute("running", Boolean(caption.running));
    this.#slices?.close();
    this.#slices = caption.slices ? new Slices(this, caption) : null;
    this.#say(caption, camera?.takeFault(caption));
    this.#play(caption.video);
    if (picture) this.draw(picture);
    this.#measure(caption);
    const { video, slices, running } = caption;
    const views = { error: this.#part(".error").textContent, video, slices, picture, blank: running, hint: true };
    const view = Object.keys(views).find((name) => views[name]);
    if (view !== this.getAttribute("view")) this.setAttribute("view", view);
  }

  draw(picture) {
    const canvas = this.#part("canvas");
    if (canvas.width !== picture.width) canvas.width = picture.width;
    if (canvas.height !== picture.height) canvas.height = picture.height;
    canvas.getContext("bitmaprenderer").transferFromImageBitmap(picture);
  }

  goTo({ slice, timeS }) {
    if (slice) this.#slices?.goTo(Number(slice));
    else this.#part("video").currentTime = Number(timeS);
    this.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  #say({ text = "", error, progress = 0 }, fault) {
    const message = error ?? fault ?? "";
    setText(this.#part(".error"), message && asSentence(message));
    setText(this.#part(".text"), message ? "Not examined" : text);
    const bar = this.#part("progress");
    if (bar.value !== progress) bar.value = progress;
  }

  #play(address) {
    const video = this.#part("video");
    if (address) {
      video.src = address;
      video.play().catch(() => {}); // where autoplay is refused, its controls remain
    } else if (video.hasAttribute("src")) {
      video.removeAttribute("src");
      video.load();
    }
  }

  #measure({ live, slices, camera_ms: cameraMs, age_ms: ageMs }) {
    clearTimeout(this.#watchdog);
    const lagMs = cameraMs === undefined ? ageMs : performance.now() - cameraMs;
    if (lagMs === undefined) this.#meter = new Meter();
    else this.#meter.add(lagMs);
    if (!slices) setText(this.#part(".figures"), this.#meter.text);
    if (!live) return;
    this.dispatchEvent(new CustomEvent("nodule-frame", { detail: { lagMs }, bubbles: true })); // for benchmarks
    this.#watchdog = setTimeout(() => this.#stall(), SIGNAL_TIMEOUT_MS);
  }

  /** An old picture, with its boxes, must not pass for a live one. */
  #stall() {
    this.setAttribute("view", "stalled");
    this.#meter = new Meter();
    setText(this.#part(".text"), "No signal");
    setText(this.#part(".figures"), "");
  }
}

/** A file's name keeps its case. */
const asSentence = (message) => `${message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}.`;

/** An unchanged text costs no layout. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
