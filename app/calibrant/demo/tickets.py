"""Synthetic support tickets in English, German and Turkish, whose right answers are known."""

from random import Random
from typing import NamedTuple

from calibrant.wire.jsontext import Json

QUESTIONS: Json = {
    "team": {
        "type": "choice",
        "instructions": "Which team should handle this?",
        "criteria": {
            "billing": "Invoices and payments",
            "technical": "Bugs and outages",
            "shipping": "Parcels and delivery",
            "account": "Sign-in and profile",
        },
    },
    "urgent": {"type": "noul", "instructions": "Does the customer need help today?"},
}

_PROBLEMS = {
    "en": {
        "billing": ("I was charged twice this month.", "The invoice shows the wrong amount.", "My refund never came."),
        "technical": ("The app crashes on start.", "I get an error when I export.", "Pages load very slowly."),
        "shipping": ("My parcel has not arrived.", "The delivery went to another house.", "The box came damaged."),
        "account": ("I cannot reset my password.", "Please change my email address.", "My profile has been locked."),
    },
    "de": {
        "billing": ("Mir wurde doppelt abgebucht.", "Die Rechnung stimmt nicht.", "Die Erstattung fehlt noch."),
        "technical": ("Die App stürzt beim Start ab.", "Beim Export kommt ein Fehler.", "Alles lädt sehr langsam."),
        "shipping": ("Mein Paket ist nicht da.", "Die Lieferung ging zum Nachbarn.", "Der Karton war beschädigt."),
        "account": ("Mein Passwort geht nicht mehr.", "Bitte ändern Sie meine E-Mail.", "Mein Profil ist gesperrt."),
    },
    "tr": {
        "billing": ("Bu ay iki kez ücret alındı.", "Faturadaki tutar yanlış.", "İadem hâlâ yatmadı."),
        "technical": ("Uygulama açılırken çöküyor.", "Dışa aktarırken hata alıyorum.", "Sayfalar çok yavaş açılıyor."),
        "shipping": ("Kargom hâlâ gelmedi.", "Teslimat başka adrese yapılmış.", "Kutu hasarlı geldi."),
        "account": ("Şifremi sıfırlayamıyorum.", "E-posta adresimi değiştirin.", "Profilim kilitlenmiş."),
    },
}
# After the shift, customers describe the same problems in words that the toy model never learnt.
_VAGUE = {
    "en": ("Something is off since the relaunch.", "The new thing does not work for me.", "Same trouble as before."),
    "de": ("Seit der Umstellung passt etwas nicht.", "Das Neue klappt bei mir nicht.", "Wieder das gleiche Problem."),
    "tr": ("Yenilemeden beri bir şeyler ters.", "Yeni sistem bende çalışmıyor.", "Yine aynı sorun var."),
}
_GREETINGS = {
    "en": "Hello, this is about order {}.",
    "de": "Guten Tag, es geht um Auftrag {}.",
    "tr": "Merhaba, {} numaralı siparişim için yazıyorum.",
}
_PRESSING = {
    "en": "I need this fixed today.",
    "de": "Ich brauche heute eine Lösung.",
    "tr": "Bugün çözülmesi gerekiyor.",
}
_CALM = {"en": "Thank you for your help.", "de": "Vielen Dank für Ihre Hilfe.", "tr": "Yardımınız için teşekkürler."}


class Ticket(NamedTuple):
    text: str
    language: str
    truth: dict[str, str]


def ticket(random: Random, *, shifted: bool = False) -> Ticket:
    language = random.choice(list(_PROBLEMS))
    problems = _PROBLEMS[language]
    team, urgent = random.choice(list(problems)), random.random() < 0.3
    said = [random.choice(_VAGUE[language] if shifted and random.random() < 0.8 else problems[team])]
    if random.random() < 0.2:
        said.insert(random.randrange(2), random.choice(problems[random.choice(list(problems))]))
    closing = _PRESSING if random.random() < (0.9 if urgent else 0.04) else _CALM
    text = " ".join([_GREETINGS[language].format(random.randrange(10**5, 10**6)), *said, closing[language]])
    return Ticket(text, language, {"team": team, "urgent": "yes" if urgent else "no"})
