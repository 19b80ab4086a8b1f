import {Client} from 'molt-client';
import WebSocket from 'ws';

import type {Api} from './api.js';

const client = new Client<Api>('ws://127.0.0.1:8000', {WebSocket});
console.log(await client.request('Greet', {name: 'Ada'}));
client.close();
