// The page's WebSocket. web/link.py is the other side, and explains the answers.
const NEWLINE = 10;

let socket;
let opened;

/** Gives the visit's address, once it has one. */
export const visit = new Promise((resolve) => (opened = resolve));

export const stageOf = (tab) => document.querySelector(`nodule-stage[tab=${tab}]`);

export function send(message) {
  if (socket.readyState === WebSocket.OPEN) socket.send(message);
}

async function show(bytes) {
  const end = bytes.indexOf(NEWLINE);
  const [tab, caption] = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  const jpeg = bytes.subarray(end + 1);
  const picture = jpeg.length ? await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" })) : null;
  stageOf(tab).show(caption, picture);
}

/** The server adds it to the page. It stays hidden until the visit ends. */
export class Link extends HTMLElement {
  connectedCallback() {
    if (socket) return;
    const address = `/visits/${this.getAttribute("page")}`;
    let shown = Promise.resolve(); // keeps scenes in order while pictures are decoded
    socket = new WebSocket(`${location.origin.replace("http", "ws")}${address}/link`);
    socket.binaryType = "arraybuffer";
    socket.onopen = () => opened(address);
    socket.onmessage = ({ data }) => {
      shown = shown.then(() => show(new Uint8Array(data))).catch(reportError).then(() => send(""));
    };
    socket.onclose = () => shown.then(() => this.#end());
    addEventListener("pagehide", () => socket.close());
  }

  #end() {
    this.hidden = false;
    for (const stage of document.querySelectorAll("nodule-stage")) stage.show({ text: "Disconnected" });
    for (const panel of document.querySelectorAll("[role=tabpanel]")) panel.inert = true;
    for (const card of document.querySelectorAll(".card")) card.hidden = true;
  }
}
