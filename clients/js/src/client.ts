// Requests and pushes, for a service that has a ClientApi.
import {decode, encode} from './codec.js';
import {MoltError} from './error.js';
import {Listeners} from './listeners.js';
import {Session, SessionOptions, State} from './session.js';

/** The shape of what `molt types` writes. As it stands, it allows any name and any message. */
export interface Api {
  requests: {[name: string]: {message: unknown, reply: unknown}};
  pushes: {[name: string]: unknown};
}

export interface RequestOptions {
  /** Milliseconds until a request fails with `timeout`, also while there is no socket. Default: 30,000. */
  timeout?: number;
}

export interface ClientOptions extends SessionOptions, RequestOptions {}

type RequestOf<A extends Api> = keyof A['requests']&string;
type PushOf<A extends Api> = keyof A['pushes']&string;

const Frame = {
  request: 0,
  answer: 1,
  notification: 2
} as const;
/** A timer that is set for longer fires at once. */
const longestTimeout = 2 ** 31 - 1;

interface Pending {
  resolve(reply: unknown): void;
  reject(error: MoltError): void;
  timer: ReturnType<typeof setTimeout>;
}

export class Client<A extends Api = Api> {
  private readonly session: Session;
  private readonly timeout: number;
  private readonly pending = new Map<unknown, Pending>();
  private readonly pushListeners = new Map<unknown, Listeners<unknown>>();
  private lastId = 0;
  private fault: string|undefined;

  /** Begins to connect. Requests can be made at once, and wait for the connection. */
  constructor(url: string, options: ClientOptions = {}) {
    this.timeout = options.timeout ?? 30_000;
    this.session = new Session(url, options);
    this.session.onFrame(data => {
      if (this.take(data)) return;
      this.fault = 'bad_frame';
      this.close();
    });
    this.session.onState(state => {
      if (state !== 'closed') return;
      const error = new MoltError('closed', `the connection has closed: ${this.reason}`);
      for (const id of [...this.pending.keys()]) this.settle(id)?.reject(error);
    });
  }

  get state(): State {
    return this.session.state;
  }

  /** Why it has closed. */
  get reason(): string|undefined {
    return this.fault ?? this.session.reason;
  }

  /** These two return the function that removes the listener. */
  onState(listener: (state: State) => void): () => void {
    return this.session.onState(listener);
  }

  on<Name extends PushOf<A>>(name: Name, listener: (message: A['pushes'][Name]) => void): () => void {
    const listeners = this.pushListeners.get(name) ?? new Listeners();
    this.pushListeners.set(name, listeners);
    return listeners.add(listener as (message: unknown) => void);
  }

  /** Gives the handler's value, or rejects with a MoltError. One that times out before it was sent is never sent. */
  request<Name extends RequestOf<A>>(name: Name, message: A['requests'][Name]['message'], options: RequestOptions = {}):
      Promise<A['requests'][Name]['reply']> {
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      const withdraw = this.session.send(encode([Frame.request, id, name, message]));
      const timer = setTimeout(() => {
        const fate = withdraw() ? 'was never sent' : 'has had no answer in time';
        this.settle(id)?.reject(new MoltError('timeout', `${name} ${fate}`));
      }, Math.min(options.timeout ?? this.timeout, longestTimeout));
      this.pending.set(id, {resolve, reject, timer});
    });
  }

  /** A request that gets no answer. It throws a MoltError if it cannot be queued. */
  send<Name extends RequestOf<A>>(name: Name, message: A['requests'][Name]['message']): void {
    this.session.send(encode([Frame.notification, name, message]));
  }

  /** Requests that have no answer yet fail with `closed`. */
  close(): void {
    this.session.close();
  }

  private settle(id: unknown): Pending|undefined {
    const pending = this.pending.get(id);
    this.pending.delete(id);
    clearTimeout(pending?.timer);
    return pending;
  }

  /** False for a frame that is not a ClientApi's. */
  private take(data: Uint8Array|string): boolean {
    let frame: unknown;
    try {
      frame = typeof data === 'string' ? data : decode(data);
    } catch {
      return false;
    }
    if (!Array.isArray(frame)) return false;
    const [kind, subject, ...rest] = frame as unknown[];
    if (kind === Frame.notification) {
      this.pushListeners.get(subject)?.emit(rest[0]);
    } else if (kind === Frame.answer) {
      const [failure, reply] = rest;
      const pending = this.settle(subject);
      Array.isArray(failure) ? pending?.reject(new MoltError(String(failure[0]), String(failure[1]))) :
                               pending?.resolve(reply);
    }
    return kind === Frame.notification || kind === Frame.answer;
  }
}
