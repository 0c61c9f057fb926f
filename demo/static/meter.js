// The frame rate and latency as the visitor gets them: counted when a picture is drawn.
const PERIOD_MS = 500; // figures that change faster cannot be read

export class Meter {
  text = "";
  #sinceMs = null;
  #lagsMs = [];

  add(lagMs) {
    const nowMs = performance.now();
    if (this.#sinceMs === null) this.#sinceMs = nowMs;
    else this.#lagsMs.push(lagMs);
    if (nowMs - this.#sinceMs < PERIOD_MS) return;
    const fps = (1000 * this.#lagsMs.length) / (nowMs - this.#sinceMs);
    const medianMs = this.#lagsMs.sort((a, b) => a - b)[this.#lagsMs.length >> 1];
    this.text = `${fps.toFixed(0)} fps · latency ${medianMs.toFixed(0)} ms`;
    this.#sinceMs = nowMs;
    this.#lagsMs = [];
  }
}
