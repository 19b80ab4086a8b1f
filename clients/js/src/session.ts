// The client's side of molt.1: frames that arrive once and in order, over as many sockets as that takes.
import {MoltError} from './error.js';
import {ack, frameOf, Kind, readCount, readWelcome, resumingHello, subprotocol} from './frames.js';
import {Listeners} from './listeners.js';
import {Outbox} from './outbox.js';

/** `closed` is final. */
export type State = 'connecting'|'open'|'reconnecting'|'closed';

/** What is used of a WebSocket: that of a browser, of Node.js 22, or of the package `ws`. */
interface Socket {
  binaryType: string;
  readonly protocol: string;
  addEventListener(type: 'open'|'error', listener: () => void): void;
  addEventListener(type: 'message', listener: (event: {data: unknown}) => void): void;
  addEventListener(type: 'close', listener: (event: {code: number, reason: string}) => void): void;
  send(data: unknown): void;
  close(code: number): void;
  terminate?(): void;
}

/** Times are in milliseconds. */
export interface SessionOptions {
  /** A socket that brings nothing for this long is given up, and a ping goes out halfway. Default: 10,000. */
  silence?: number;
  /** The wait before a new socket doubles from the first of these to the second. Defaults: 100 and 5,000. */
  minBackoff?: number;
  maxBackoff?: number;
  /** While the server has not acknowledged this many bytes, `send` throws. Default: 4 MiB. */
  maxBuffered?: number;
  /** For a platform that has no global one, such as Node.js before 22. */
  WebSocket?: new(url: string, protocol: string) => Socket;
}

/** The codes with which a server ends a session, and what each means if it comes with no reason. */
const finalCodes = new Map([[1000, 'closed'], [1002, 'bad_frame'], [1009, 'frame_too_large']]);
/** Any code but 1000 and 1001 tells the server to keep the session. */
const comingBack = 4000;
const checksPerSilence = 4;
/** The server lets this many bytes go unacknowledged. More may be a long frame, which a push says nothing about. */
const shortUpload = 32 * 1024;

export class Session {
  private current: State = 'connecting';
  private cause: string|undefined;
  private readonly options: Required<SessionOptions>;
  private readonly stateListeners = new Listeners<State>();
  private readonly frameListeners = new Listeners<Uint8Array|string>();
  private readonly outbox = new Outbox();
  private received = 0;
  private maxFrame = Infinity;
  private attempt = 0;
  private hasAskedForAck = false;
  /** It is private to the language as well, so that a session which is logged does not show it. */
  #token: Uint8Array|undefined;

  private socket: Socket|undefined;
  /** With a socket, its next check for silence; without one, the next try. */
  private timer: ReturnType<typeof setTimeout>|undefined;
  private silentChecks = 0;
  private failures = 0;
  /** Sockets in a row that went silent after their welcome. A long frame on a slow link looks just like that. */
  private stalls = 0;

  /** Begins to connect, and keeps trying until it is closed. */
  constructor(private readonly url: string, options: SessionOptions = {}) {
    this.options = {
      silence: options.silence ?? 10_000,
      minBackoff: options.minBackoff ?? 100,
      maxBackoff: options.maxBackoff ?? 5_000,
      maxBuffered: options.maxBuffered ?? 4 * 1024 * 1024,
      WebSocket: options.WebSocket ?? globalThis.WebSocket,
    };
    if (!this.options.WebSocket)
      throw new TypeError('there is no global WebSocket: pass one as the option `WebSocket`');
    this.connect();
  }

  get state(): State {
    return this.current;
  }

  /** Why it has closed: what the service gave, `expired`, or one of the others that the manual lists. */
  get reason(): string|undefined {
    return this.cause;
  }

  /** These two return the function that removes the listener. */
  onState(listener: (state: State) => void): () => void {
    return this.stateListeners.add(listener);
  }

  onFrame(listener: (data: Uint8Array|string) => void): () => void {
    return this.frameListeners.add(listener);
  }

  /** Queues a frame. Returns a function that takes it back, and says false if it is too late for that. */
  send(data: Uint8Array|string): () => boolean {
    const frame =
        typeof data === 'string' ? frameOf(Kind.text, new TextEncoder().encode(data)) : frameOf(Kind.binary, data);
    if (this.current === 'closed') throw new MoltError('closed', `the connection has closed: ${this.cause}`);
    if (this.isTooLarge(frame)) throw new MoltError('frame_too_large', `a frame may have ${this.maxFrame} bytes`);
    if (this.outbox.bytes > this.options.maxBuffered)
      throw new MoltError('buffer_full', 'too much is waiting to be sent');
    this.outbox.add(frame);
    this.flush();
    return () => this.outbox.withdraw(frame);
  }

  /** Ends the session. What is queued goes out first if it is open, but is not sent again. */
  close(): void {
    this.flush(true);
    this.end('closed');
  }

  private connect(): void {
    const socket = this.socket = new this.options.WebSocket(this.url, subprotocol);
    socket.binaryType = 'arraybuffer';
    socket.addEventListener('open', () => socket === this.socket && this.greet(socket));
    socket.addEventListener('message', ({data}) => socket === this.socket && this.receive(data));
    socket.addEventListener('close', ({code, reason}) => {
      if (socket !== this.socket) return;
      const meaning = finalCodes.get(code);
      meaning ? this.end(reason || meaning) : this.reconnect();
    });
    // Some platforms follow it with no close, if the socket never opened.
    socket.addEventListener('error', () => socket === this.socket && this.reconnect());
    this.silentChecks = 0;
    this.checkLater();
  }

  private greet(socket: Socket): void {
    if (socket.protocol !== subprotocol) return this.end('unsupported');
    socket.send(this.#token ? resumingHello(this.#token, ++this.attempt, this.received) : frameOf(Kind.hello));
  }

  private receive(data: unknown): void {
    const frame = typeof data === 'string' ? new Uint8Array() : new Uint8Array(data as ArrayBuffer);
    this.silentChecks = 0;
    const isValid = this.current === 'open' ? this.take(frame[0], frame.subarray(1)) :
                                              frame[0] === Kind.welcome && this.takeWelcome(frame.subarray(1));
    if (!isValid) this.end('bad_frame');
  }

  private takeWelcome(body: Uint8Array): boolean {
    const welcome = readWelcome(body);
    if (!welcome || !this.outbox.acknowledge(welcome.received)) return false;
    this.#token = welcome.token;
    this.maxFrame = welcome.maxFrame;
    this.failures = 0;
    this.outbox.rewind();
    this.hasAskedForAck = false;
    this.enter('open');
    this.flush();
    return true;
  }

  private take(kind: number|undefined, body: Uint8Array): boolean {
    if (kind === Kind.ack || this.outbox.bytes < shortUpload) this.stalls = 0;
    if (kind === Kind.binary || kind === Kind.text) {
      this.received++;
      this.frameListeners.emit(kind === Kind.text ? new TextDecoder('utf-8', {ignoreBOM: true}).decode(body) : body);
    } else if (kind === Kind.ping) {
      this.socket?.send(ack(this.received));
    } else {
      const count = kind === Kind.ack ? readCount(body) : undefined;
      if (count === undefined || !this.outbox.acknowledge(count)) return false;
      this.hasAskedForAck = false;
      this.flush();
    }
    return true;
  }

  private isTooLarge(frame: Uint8Array): boolean {
    return frame.length - 1 > this.maxFrame;
  }

  private flush(pastWindow = false): void {
    while (this.current === 'open' && (pastWindow || !this.outbox.isWindowFull())) {
      const frame = this.outbox.take();
      if (!frame) return;
      // It was queued before the limit was known.
      if (this.isTooLarge(frame)) return this.end('frame_too_large');
      this.socket?.send(frame);
      // A small buffer would be full before the server acks unasked.
      if (this.hasAskedForAck || this.outbox.bytes <= this.options.maxBuffered / 2) continue;
      this.hasAskedForAck = true;
      this.socket?.send(frameOf(Kind.ping));
    }
  }

  /** Checks are counted, and not time, so that a tab whose timers have been held up does not blame the server. */
  private checkLater(): void {
    this.timer = setTimeout(() => {
      if (++this.silentChecks > checksPerSilence * 2 ** Math.min(this.stalls, 5)) {
        if (this.current === 'open') this.stalls++;
        return this.reconnect();
      }
      if (this.silentChecks === checksPerSilence / 2 && this.current === 'open') this.socket?.send(frameOf(Kind.ping));
      this.checkLater();
    }, this.options.silence / checksPerSilence);
  }

  private reconnect(): void {
    const socket = this.release();
    socket?.terminate ? socket.terminate() : socket?.close(comingBack);
    // At random within its upper half, so that those who were cut off together do not come back together.
    const longest = Math.min(this.options.maxBackoff, this.options.minBackoff * 2 ** Math.min(this.failures++, 30));
    this.timer = setTimeout(() => this.connect(), longest * (1 + Math.random()) / 2);
    if (this.current === 'open') this.enter('reconnecting');
  }

  private end(reason: string): void {
    if (this.current === 'closed') return;
    this.release()?.close(1000);
    this.cause = reason;
    this.enter('closed');
  }

  private release(): Socket|undefined {
    const socket = this.socket;
    this.socket = undefined;
    clearTimeout(this.timer);
    return socket;
  }

  private enter(state: State): void {
    this.current = state;
    this.stateListeners.emit(state);
  }
}
