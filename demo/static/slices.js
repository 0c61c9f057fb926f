// Scrolls through a CT scan. One slice is fetched at a time, and always the one that is wanted now.
const WHEEL_STEP_PX = 40;

export class Slices {
  #closed = new AbortController();
  #isFetching = false;
  #wheelPx = 0;

  constructor(stage, { slices, slice_count: count, first_shown: first = 0 }) {
    Object.assign(this, { stage, address: slices, slider: stage.querySelector("input") });
    const { signal } = this.#closed;
    this.slider.max = count - 1;
    this.slider.addEventListener("input", () => this.#fetch(), { signal });
    stage.querySelector(".screen").addEventListener("wheel", (event) => this.#turn(event), { signal, passive: false });
    this.goTo(first);
  }

  goTo(index) {
    this.slider.value = index;
    this.#fetch();
  }

  close() {
    this.#closed.abort();
  }

  /** A mouse's notch is one slice, and a touchpad's small steps add up. */
  #turn(event) {
    event.preventDefault();
    this.#wheelPx += event.deltaMode ? Math.sign(event.deltaY) * WHEEL_STEP_PX : event.deltaY;
    if (Math.abs(this.#wheelPx) < WHEEL_STEP_PX) return;
    this.goTo(this.slider.valueAsNumber - Math.sign(this.#wheelPx));
    this.#wheelPx = 0;
  }

  async #fetch() {
    if (this.#isFetching) return;
    this.#isFetching = true;
    const { signal } = this.#closed;
    try {
      for (let index; index !== this.slider.value; ) {
        index = this.slider.value;
        const picture = await createImageBitmap(await (await fetch(`${this.address}/${index}`, { signal })).blob());
        signal.throwIfAborted();
        this.stage.draw(picture);
        this.stage.querySelector(".figures").textContent = `Slice ${index}`;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#isFetching = false;
    }
  }
}
